from lonsdale.cli.main import main

main()

"""The neuroevolution potential (NEP4): its file, its kernel and its fit."""

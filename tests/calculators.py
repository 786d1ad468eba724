"""Calculators that misbehave, for searches that must survive them."""

import os
import time

from ase.calculators.emt import EMT


class Faulty(EMT):
    def calculate(self, atoms, *arguments):
        if len(atoms) == 3:
            self.fail()
        super().calculate(atoms, *arguments)


class Throwing(Faulty):
    def fail(self):
        raise RuntimeError("no")


class Exiting(Faulty):
    def fail(self):
        raise SystemExit(1)


class Hanging(Faulty):
    def fail(self):
        while True:
            time.sleep(0.01)


class Crashing(Faulty):
    def fail(self):
        os._exit(1)

"""Runs the `check_*` functions of a suite on MicroPython: harness.py REPOSITORY SITES SUITE."""

import sys


def run(repository, sites, name):
    sys.path[:0] = [sites + "/firmware", repository]  # the firmware as it is shipped
    suite = __import__("tests.node." + name, None, None, [name])
    for check in sorted(dir(suite)):
        if check.startswith("check_"):
            try:
                getattr(suite, check)(sites)
                print("passed", check)
            except Exception as error:
                print("failed", check)
                sys.print_exception(error)


if __name__ == "__main__":
    run(*sys.argv[1:])

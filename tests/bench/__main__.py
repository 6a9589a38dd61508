import argparse
import importlib
from pathlib import Path

import gptape

# Each is a module here, which is imported only if it is run.
SUITES = "workloads sharing host memory cliffs peers frameworks fitting fit_peers service ray_overhead".split()


def main():
    parser = argparse.ArgumentParser(prog="make bench ARGS=...", description="Times gptape through a real server.")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; by default, all")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--deap", type=Path, help="a DEAP population: gzipped lines of mse<TAB>tree")
    parser.add_argument("--gplearn", type=Path, help="a gplearn population, likewise")
    parser.add_argument("--data", type=Path, help="the CSV that those were scored on, target last")
    options = parser.parse_args()
    if set(options.suites) - set(SUITES) or ((options.deap or options.gplearn) and not options.data):
        parser.error(f"the suites are {', '.join(SUITES)}, and a population needs --data")

    for name in options.suites or SUITES:
        suite = importlib.import_module(f"bench.{name}")
        with gptape.connect(device=options.device) as gp:
            info = gp.info()
            print(f"\n## {name} on {info.device} ({info.device_description})\n\n{suite.__doc__}\n", flush=True)
            suite.run(gp, options)


if __name__ == "__main__":
    main()

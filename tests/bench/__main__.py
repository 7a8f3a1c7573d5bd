import importlib
import os
import pkgutil
import platform
import sys

import bench

known = [module.name for module in pkgutil.iter_modules(bench.__path__) if not module.name.startswith("_")]
chosen = sys.argv[1:] or known
if unknown := set(chosen) - set(known):
    sys.exit(f"no benchmark is named {', '.join(sorted(unknown))}; there are: {', '.join(known)}")
if os.geteuid() != 0:
    sys.exit("the benchmarks run steps in slots; start them as root")

os.umask(0o022)
print(f"{os.cpu_count()} cores, Linux {platform.release()}")
for name in chosen:
    module = importlib.import_module(f"bench.{name}")
    print(f"\n{name}: {module.__doc__.splitlines()[0]}", flush=True)
    module.main()
if bench.missed:
    sys.exit(f"\nmissed: {'; '.join(bench.missed)}")

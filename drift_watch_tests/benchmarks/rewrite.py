"""What a build that rewrites all history costs, against a first profile of that history."""

import tempfile
import time
from pathlib import Path

from drift_watch_tests.rebuilt_shop import MODELS, RebuiltShop

DAYS = 120


def cpu_of(action):
    began = time.process_time()
    action()
    return time.process_time() - began


def main():
    with tempfile.TemporaryDirectory() as folder, RebuiltShop(Path(folder), DAYS) as shop:
        shop.replace_all()
        first = cpu_of(shop.deploy)
        shop.load(2).build(*shop.models)
        ordinary = cpu_of(shop.settle)
        shop.edit("orders", MODELS["orders"] + "\nwhere o.order_id % 100 >= 29").load(1)
        shop.build(*shop.models)
        rewrite = cpu_of(shop.settle)
        assert shop.incident().rewrites_history
    for name, cpu in {"first profile": first, "ordinary day": ordinary, "rewrite": rewrite}.items():
        print(f"{name}: {cpu:.1f} CPU s, {cpu / first:.2f} times the first profile")


if __name__ == "__main__":
    main()

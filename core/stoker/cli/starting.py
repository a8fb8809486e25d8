"""Starting and ending a short command sooner."""

import atexit
import gc


def spare_the_collector() -> None:
    """Importing pandas makes many objects and no garbage; searching them, then and at exit, is a third of the run."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)

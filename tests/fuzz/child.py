"""Run code in a forked child, which may crash, hang or eat memory without harm."""

import gc
import os
import pickle
import resource
import signal
import tempfile
import traceback
import warnings

SECONDS = 8
MEMORY = 3 << 30


def in_child(results):
    """The items that `results(folder)` yields in a child, and then what ended it early, if any."""
    reader, writer = os.pipe()
    with tempfile.TemporaryDirectory() as folder:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            child = os.fork()
            if not child:
                _serve(results, folder, writer)
        os.close(writer)
        items = []
        with open(reader, "rb") as pipe:
            while pipe.peek(1):
                items.append(pickle.load(pipe))
        status = os.waitpid(child, 0)[1]
    if items and isinstance(items[-1], str):
        return items[:-1], items[-1]
    return items, signal.strsignal(os.WTERMSIG(status)) if os.WIFSIGNALED(status) else ""


def allow_time():
    """Processor time, so that a busy or paused computer makes no fault. Then the child ends."""
    signal.setitimer(signal.ITIMER_PROF, SECONDS)


def _serve(results, folder, writer):
    try:
        os.environ["UNRECURSE_CACHE_DIR"] = os.path.join(folder, "cache")
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        allow_time()
        gc.freeze()
        gc.disable()
        with open(writer, "wb") as pipe:
            try:
                for item in results(folder):
                    pickle.dump(item, pipe)
                    pipe.flush()
            except BaseException as error:
                pickle.dump("".join(traceback.format_exception(error, limit=-3)), pipe)
    finally:
        os._exit(0)

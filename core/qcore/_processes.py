"""The executor behind the job key `workers`."""

from concurrent.futures import Executor

from pydantic import PositiveInt

from qcore._options import Options


class Processes(Options):
    workers: PositiveInt = 2

    def open(self) -> Executor:
        # Unlike the standard pool, loky needs no `__main__` guard and can send classes defined in a notebook.
        from loky import ProcessPoolExecutor

        threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        executor: Executor = ProcessPoolExecutor(self.workers, env=threads)
        return executor

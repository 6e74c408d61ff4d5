import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from multispectral import Cancelled, Volume, cluster


def numpy_threads():
    return {pool["num_threads"] for pool in threadpool_info() if "openblas64" in pool["filepath"]}


@pytest.mark.skipif(not numpy_threads(), reason="this numpy has another BLAS library")
def test_a_job_runs_on_one_blas_thread_and_restores_the_setting_even_when_cancelled():
    seen = set()

    def watch(share, activity):
        seen.update(numpy_threads())
        if share > 0.3:
            raise Cancelled

    with threadpool_limits(2, "blas"):
        with pytest.raises(Cancelled):
            cluster([Volume.from_array(np.random.default_rng(0).random((30, 30)))], progress=watch)
        assert seen == {1} and numpy_threads() == {2}

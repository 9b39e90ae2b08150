from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_limits

from goodshape.runtime.workers import count_threads, serial_blas


def test_blas_gets_its_threads_back_when_another_thread_leaves_last():
    with threadpool_limits(2), ThreadPoolExecutor(1) as other:
        before = count_threads(None)
        with serial_blas:
            other.submit(serial_blas.__enter__).result()
        assert count_threads(None) == 1
        other.submit(serial_blas.__exit__).result()
        assert count_threads(None) == before

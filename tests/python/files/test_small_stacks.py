"""Files on a thread whose stack is only just enough for pickle."""

import pytest
from processes import python


@pytest.mark.parametrize("wrap", ["[value]", "{'key': value}", "(value,)"])
def test_deep_plain_data_saves_and_loads_on_the_smallest_stack(wrap):
    python(
        f"""
        import concurrent.futures, threading
        value = np.arange(3)
        for _ in range(197):
            value = {wrap}
        # From 3.14 on, Python keeps the last 32 KiB for itself.
        threading.stack_size((32 if sys.version_info < (3, 14) else 64) << 10)
        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            thread.submit(ip.save, value, "deep.ipk").result()
            restored = thread.submit(ip.restore, "deep.ipk", trust=True).result()
        assert repr(restored) == repr(value)
        """
    )

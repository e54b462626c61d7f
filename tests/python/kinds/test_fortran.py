"""What f2py has wrapped."""

import pytest
from bridges import assert_arrives, assert_model_arrives, sender_for


def test_an_installed_routine_is_the_receivers_own_with_what_scipy_noted_on_it():
    assert_arrives(
        """
        from scipy.linalg import get_lapack_funcs
        value = get_lapack_funcs("gesv", dtype="float64")
        assert len(ip.dumps(value)) < 2000
        def check(routine):
            from scipy.linalg import lapack
            assert routine is lapack.dgesv and routine.typecode == "d"
            assert routine(np.diag([2.0, 4.0]), [6.0, 2.0])[2].tolist() == [3, 0.5]
        """
    )


@pytest.mark.slow
def test_the_users_routines_and_modules_run_without_their_files(tmp_path_factory):
    sender = sender_for(tmp_path_factory, "f2py")
    assert_model_arrives(sender)
    assert_arrives(
        """
        value = native.physics.weight
        def check(weight):
            assert weight(2.0) == 19.5
        """,
        sender=sender,
    )

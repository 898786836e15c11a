import os

from mrfast.io.child import undertaker
from tests.support import wait_until


def test_it_does_its_work_even_if_its_first_process_is_killed():
    with undertaker('mkdir "$1"; while [ ! -e go ]; do sleep 0.01; done; rmdir "$1"', "x") as shell:
        shell.stdin.close()
        wait_until(lambda: os.path.exists("x"))
        shell.kill()
    os.mkdir("go")
    wait_until(lambda: not os.path.exists("x"))

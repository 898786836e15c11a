import os
import subprocess
import sys

from mrfast.io.cleanup import TemporaryFolder, cleanup_process
from tests.processes import environment
from tests.support import wait_until


def test_it_does_its_work_even_if_its_first_process_is_killed():
    with cleanup_process(
        'mkdir "$1"; while [ ! -e go ]; do sleep 0.01; done; rmdir "$1"', "x"
    ) as shell:
        shell.stdin.close()
        wait_until(lambda: os.path.exists("x"))
        shell.kill()
    os.mkdir("go")
    wait_until(lambda: not os.path.exists("x"))


def test_a_folder_goes_with_its_object_whatever_it_holds():
    folder = TemporaryFolder("test", ".")
    os.makedirs(f"{folder.path}/locked/inner")
    os.chmod(f"{folder.path}/locked", 0o500)
    del folder
    assert not os.listdir()


def test_a_folder_outlasts_a_fork_but_not_a_killed_owner():
    program = """if True:
        import os, sys
        from mrfast.io.cleanup import TemporaryFolder
        folder = TemporaryFolder("test", ".")
        if not os.fork():
            sys.exit()
        os.wait()
        print(len(os.listdir()), flush=True)
        os.kill(os.getpid(), 9)
    """
    ran = subprocess.run([sys.executable, "-c", program], env=environment(), capture_output=True)
    assert ran.stdout == b"1\n"
    wait_until(lambda: not os.listdir())

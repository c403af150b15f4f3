"""What `install()` promises on every system, Windows and macOS included."""

import sys


def test_all_the_depth_that_is_safe_and_no_crash(project):
    program = """
        import threading
        from unrecurse import install
        install(max_depth=20_000)

        def walk(n):
            return walk(n - 1) + 1 if n else 0

        def by_key(n):
            return sorted([n - 1], key=by_key)[0] + 1 if n else 0

        def report():
            for function, depth in (walk, 10_000), (by_key, -1):
                try:
                    print(function(depth))
                except RecursionError:
                    print("overflow")

        report()
        threading.Thread(target=report).start()
        """
    is_unlimited = sys.version_info >= (3, 12)
    first = "10000" if is_unlimited or sys.platform == "linux" else "overflow"
    later = "10000" if is_unlimited or sys.platform != "win32" else "overflow"
    assert project.output(program).split() == [first, "overflow", later, "overflow"]

"""Correct programs whose threads wait in a cycle until something outside it releases a lock.

sys.argv[1] names the scenario, and sys.argv[2] is the delay of the release in seconds.
"""

import multiprocessing
import os
import signal
import sys
import threading
import time

DELAY_SECONDS = float(sys.argv[2])


def acquire_in_opposite_orders(first_lock, second_lock):
    barrier = threading.Barrier(2)

    def acquire_both(outer, inner):
        with outer:
            barrier.wait()
            inner.acquire()

    thread = threading.Thread(target=acquire_both, args=(first_lock, second_lock))
    thread.start()
    print("waiting", flush=True)
    acquire_both(second_lock, first_lock)
    thread.join()


def timer_releases_own_lock():
    lock = threading.Lock()
    threading.Timer(DELAY_SECONDS, lock.release).start()
    with lock:
        lock.acquire()


def timer_releases_cycle():
    first_lock = threading.Lock()
    threading.Timer(DELAY_SECONDS, first_lock.release).start()
    acquire_in_opposite_orders(first_lock, threading.Lock())


def signal_handler_releases_cycle():
    first_lock = threading.Lock()
    signal.signal(signal.SIGALRM, lambda *_: first_lock.release())
    signal.setitimer(signal.ITIMER_REAL, DELAY_SECONDS)
    acquire_in_opposite_orders(first_lock, threading.Lock())


def child_process_releases_cycle():
    context = multiprocessing.get_context("fork")
    first_lock, second_lock = context.Semaphore(), context.Semaphore()
    if os.fork() == 0:
        time.sleep(DELAY_SECONDS)
        first_lock.release()
        os._exit(0)
    acquire_in_opposite_orders(first_lock, second_lock)


def nothing_releases_own_lock():
    lock = threading.Lock()
    with lock:
        lock.acquire()


def nothing_releases_cycle():
    acquire_in_opposite_orders(threading.Lock(), threading.Lock())


globals()[sys.argv[1]]()

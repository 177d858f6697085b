"""Blocks in the scenario that sys.argv[1] names. Scenarios that start with `idle` are not deadlocks."""

import ctypes
import gc
import queue
import socket
import sys
import threading
import time


def start_thread(target, *arguments):
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread


def sleep_repeatedly():
    while True:
        time.sleep(0.01)


def enter_both(outer, inner, wait=lambda: time.sleep(0.2)):
    with outer:
        wait()
        with inner:
            pass


def acquire_both(outer, inner, wait):
    outer.acquire()
    wait()
    inner.acquire()


def lock_in_opposite_orders(make_lock, lock_both):
    first_lock, second_lock = make_lock(), make_lock()
    barrier = threading.Barrier(2)
    start_thread(lock_both, first_lock, second_lock, barrier.wait)
    lock_both(second_lock, first_lock, barrier.wait)


def lock():
    start_thread(sleep_repeatedly)
    lock_in_opposite_orders(threading.Lock, enter_both)


def rlock():
    start_thread(sleep_repeatedly)
    lock_in_opposite_orders(threading.RLock, acquire_both)


def unowned_locks():
    lock_in_opposite_orders(threading.Lock, acquire_both)


def join():
    start_thread(sleep_repeatedly)
    shared_lock = threading.Lock()
    with shared_lock:
        start_thread(enter_both, threading.Lock(), shared_lock).join()


def gil():
    mutex = ctypes.create_string_buffer(64)
    libc_holding_gil, libc_releasing_gil = ctypes.PyDLL(None), ctypes.CDLL(None)
    mutex_is_held = threading.Event()

    def hold_mutex():
        libc_releasing_gil.pthread_mutex_lock(mutex)
        mutex_is_held.set()
        sleep_repeatedly()

    start_thread(hold_mutex)
    mutex_is_held.wait()
    libc_holding_gil.pthread_mutex_lock(mutex)


class Connection:
    def __init__(self, pool_lock):
        self.pool_lock, self.cycle = pool_lock, self

    def __del__(self):
        with self.pool_lock:
            pass


def collection():
    start_thread(sleep_repeatedly)
    pool_lock = threading.Lock()
    Connection(pool_lock)
    with pool_lock:
        gc.collect()


def finalizer():
    start_thread(sleep_repeatedly)
    pool_lock = threading.Lock()
    start_thread(lambda: (pool_lock.acquire(), threading.Event().wait()))
    time.sleep(0.1)
    Connection(pool_lock)
    gc.collect()


def idle_server():
    jobs = queue.Queue()
    for _ in range(3):
        start_thread(jobs.get)
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        server.listen()
        server.accept()


def idle_on_condition():
    shared_lock = threading.Lock()

    def wait_on_condition():
        with shared_lock:
            threading.Condition(shared_lock).wait()

    start_thread(wait_on_condition)
    start_thread(wait_on_condition).join()


def idle_on_sleeping_owner():
    pool_lock = threading.Lock()
    start_thread(lambda: (pool_lock.acquire(), time.sleep(1000)))
    time.sleep(0.1)
    Connection(pool_lock)
    gc.collect()


def idle_on_computation():
    start_thread(sleep_repeatedly)
    sum(range(10**15))


globals()[sys.argv[1]]()

"""A CuPy array returns to its stream's pool while another stream reads it."""
# remedy: wait_event

import sys

import cupy

producer, consumer = cupy.cuda.Stream(non_blocking=True), cupy.cuda.Stream(non_blocking=True)
with producer:
    values = cupy.ones(1 << 20)  # allocated
consumer.wait_event(producer.record())
with consumer:
    result = values * 2  # used
if "fixed" in sys.argv:
    producer.wait_event(consumer.record())
del values  # freed
with producer:
    scratch = cupy.full(1 << 20, 7.0)  # reused
cupy.cuda.Device().synchronize()
print(float(result.max()))

import os
import time
from concurrent.futures import ThreadPoolExecutor

executor = ThreadPoolExecutor(1)
executor.submit(time.sleep, 0).result()  # allocated
if os.fork() == 0:  # culprit
    executor.submit(time.sleep, 0).result()
    os._exit(0)
os.wait()

"""A tf.data pipeline with parallel maps, after the import of TensorFlow. Only its steady state is timed."""
# needs: tensorflow-cpu numpy<2.6

import sys
import time

import tensorflow as tf

lines = tf.data.Dataset.from_tensor_slices(
    [",".join(str(row * 7 + i) for i in range(64)) for row in range(5000)]
)
batches = (
    lines.shuffle(1000, seed=1)
    .map(lambda line: tf.strings.to_number(tf.strings.split(line, ",")), num_parallel_calls=2)
    .map(lambda row: tf.reshape(row / tf.reduce_max(row), [8, 8]))
    .batch(64)
    .prefetch(2)
)
row_count = sum(len(batch) for batch in batches)
start = time.process_time()
row_count += sum(len(batch) for batch in batches.repeat(4))
print("timed:", time.process_time() - start, file=sys.stderr)
print(row_count)

"""TensorFlow 2.4.0 destroys a snapshot reader that was cancelled before it had set its input."""

import sys
import tempfile

import tensorflow as tf

with tempfile.TemporaryDirectory() as directory:
    dataset = tf.data.Dataset.from_tensor_slices(tf.ones((16, 1024), tf.float64))
    dataset = dataset.apply(tf.data.experimental.snapshot(directory)).shuffle(16).batch(16).repeat()
    if "fixed" not in sys.argv:
        dataset = dataset.prefetch(1)
    for _ in range(40):
        batches = iter(dataset)
        for _ in range(25):
            next(batches)
        del batches

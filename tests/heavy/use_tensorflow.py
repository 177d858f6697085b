"""Trains a small Keras model on a tf.data pipeline that calls back into Python."""

import gc

import tensorflow as tf

tf.keras.utils.set_random_seed(0)
inputs = tf.random.normal((256, 8))
data = tf.data.Dataset.from_tensor_slices((inputs, inputs[:, :1])).batch(32).prefetch(2)
model = tf.keras.Sequential([tf.keras.layers.Dense(16, "relu"), tf.keras.layers.Dense(1)])
model.compile("adam", "mse")
print(len(model.fit(data, epochs=2, verbose=0).history["loss"]))
doubled = tf.data.Dataset.range(5).map(lambda i: tf.py_function(lambda v: 2 * v, [i], tf.int64))
print([int(value) for value in doubled])
gc.collect()

"""Exercises the scientific packages, mainly the parts that release the GIL or start threads."""

import gc
import io

import lxml.etree
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute
import pyarrow.parquet
import scipy.integrate
import scipy.ndimage
import scipy.optimize
import scipy.sparse
import scipy.spatial
from PIL import Image, ImageFilter
from sklearn import cluster, ensemble, linear_model, svm

random = np.random.default_rng(0)
points = random.normal(size=(600, 6))
labels = (points[:, 0] + points[:, 1] > 0).astype(int)
words = np.array([f"Word {i % 7}" for i in range(600)])
print(np.lexsort((words, labels))[:3], np.strings.isupper(words).sum(), np.linalg.svd(points)[1].round(3))
print(np.unique(words.astype(np.dtypes.StringDType()))[0], abs(np.fft.fft(points[:, 0])).max().round(3))

frame = pd.DataFrame({"word": words, "x": points[:, 0], "day": pd.date_range("2020-01-01", periods=600)})
frame = pd.read_csv(io.StringIO(frame.to_csv(index=False)), parse_dates=["day"])
print(frame.groupby("word").x.agg(["mean", "median"]).round(3), frame.x.rolling(9).max().sum().round(3))
print(len(frame.merge(frame, on="word")), len(frame.to_json()), frame.word.str.lower().nunique())

parquet_buffer = io.BytesIO()
pyarrow.parquet.write_table(pa.Table.from_pandas(frame), parquet_buffer)
table = pyarrow.parquet.read_table(parquet_buffer)
print(pyarrow.compute.utf8_upper(table["word"])[0], table.to_pandas().shape)

print(scipy.optimize.minimize(lambda v: ((v - 1) ** 2).sum(), np.zeros(3)).x.round(3))
print(round(scipy.integrate.quad(np.sin, 0, 1)[0], 6), scipy.ndimage.gaussian_filter(points, 1).shape)
print(scipy.spatial.KDTree(points).query(points, 2, workers=2)[1].sum(), scipy.sparse.csr_array(points).nnz)

for model in (
    linear_model.LogisticRegression(),
    svm.SVC(),
    ensemble.RandomForestClassifier(10, n_jobs=2, random_state=0),
    ensemble.HistGradientBoostingClassifier(max_iter=5),
):
    print(round(model.fit(points, labels).score(points, labels), 2))
print(cluster.KMeans(3, random_state=0).fit(points).n_iter_)

for image_format in ("PNG", "JPEG", "WEBP"):
    image_buffer = io.BytesIO()
    Image.linear_gradient("L").rotate(30).filter(ImageFilter.BLUR).save(image_buffer, image_format)
    print(Image.open(image_buffer).resize((8, 8)).size)

tree = lxml.etree.fromstring("<a>" + "<b c='1'>text</b>" * 200 + "</a>")
print(tree.xpath("sum(//b/@c)"), sum(1 for _ in lxml.etree.iterparse(io.BytesIO(lxml.etree.tostring(tree)))))
gc.collect()

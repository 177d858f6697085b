"""Gluon's `summary` registers hooks whose handles hold weak references to an OrderedDict."""

import mxnet

block = mxnet.gluon.nn.Dense(4)
block.initialize()
block.summary(mxnet.nd.ones((2, 3)))

"""Builds a broken program through pyopencl."""

import contextlib

import pyopencl

context = pyopencl.create_some_context(interactive=False)
with contextlib.suppress(pyopencl.RuntimeError):
    pyopencl.Program(context, "kernel void broken(").build()  # build

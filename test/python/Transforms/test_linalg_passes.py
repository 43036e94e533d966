"""Runs hand-written modules after `--tw-tile-linalg` and after views are rebased."""

import ctypes

import numpy as np
import pytest

import exported
from tilewright import _native

# Each function takes two inputs and two outputs, all of dynamic extents.
FUNCTION = """
!matrix = tensor<?x?xi32>
!buffer = memref<?x?xi32>
#id = affine_map<(i, j) -> (i, j)>
#each = {{indexing_maps = [#id, #id, #id], iterator_types = ["parallel", "parallel"]}}
func.func @f(%am: !buffer, %bm: !buffer, %xm: !buffer, %ym: !buffer) {{
  %a = bufferization.to_tensor %am restrict : !buffer to !matrix
  %b = bufferization.to_tensor %bm restrict : !buffer to !matrix
  %x = bufferization.to_tensor %xm restrict writable : !buffer to !matrix
  %y = bufferization.to_tensor %ym restrict writable : !buffer to !matrix
  {}
  return
}}
"""
DIFFERENCE = """{ ^bb0(%p: i32, %q: i32, %old: i32):
    %d = arith.subi %p, %q : i32
    linalg.yield %d : i32 }"""


def keep(value, buffer):
    into = f"{value} in writable {buffer} : (!matrix, !buffer) -> ()"
    return f"\nbufferization.materialize_in_destination {into}"


CASES = {
    "tensors": (
        f"%r = linalg.generic #each ins(%a, %b : !matrix, !matrix) outs(%x : !matrix) {DIFFERENCE}"
        " -> !matrix" + keep("%r", "%xm"),
        lambda a, b: (a - b, 7),
    ),
    "memrefs": (
        f"linalg.generic #each ins(%am, %bm : !buffer, !buffer) outs(%xm : !buffer) {DIFFERENCE}",
        lambda a, b: (a - b, 7),
    ),
    "tensor to memref": (
        f"linalg.generic #each ins(%a, %bm : !matrix, !buffer) outs(%xm : !buffer) {DIFFERENCE}",
        lambda a, b: (a - b, 7),
    ),
    "memref to tensor": (
        f"%r = linalg.generic #each ins(%a, %bm : !matrix, !buffer) outs(%x : !matrix) {DIFFERENCE}"
        " -> !matrix" + keep("%r", "%xm"),
        lambda a, b: (a - b, 7),
    ),
    "two results and an index": (
        """%r:2 = linalg.generic #each ins(%a : !matrix) outs(%x, %y : !matrix, !matrix) {
        ^bb0(%p: i32, %old: i32, %unused: i32):
          %sum = arith.addi %p, %old : i32
          %j = linalg.index 1 : index
          %column = arith.index_cast %j : index to i32
          linalg.yield %sum, %column : i32, i32
        } -> (!matrix, !matrix)"""
        + keep("%r#0", "%xm")
        + keep("%r#1", "%ym"),
        lambda a, b: (a + 7, np.arange(len(a))),
    ),
    "reduction with producers": (
        f"""%d = linalg.generic #each ins(%a, %b : !matrix, !matrix) outs(%y : !matrix)
            {DIFFERENCE} -> !matrix
        %one = arith.constant 1 : i32
        %init = linalg.fill ins(%one : i32) outs(%x : !matrix) -> !matrix
        %r = linalg.matmul ins(%d, %b : !matrix, !matrix) outs(%init : !matrix) -> !matrix"""
        + keep("%r", "%xm")
        + keep("%d", "%ym"),
        lambda a, b: ((a - b) @ b + 1, a - b),
    ),
}


def optimized(flag, module):
    text = exported.run_tool(_native.PACKAGE / "tilewright-opt", flag, text=module)
    return text, exported.build(text)


@pytest.mark.parametrize(
    "options",
    [
        "sizes=2,2",
        "sizes=0,3,2 interchange=2,1,0 fuse-producers",
        "sizes=3,2,4 forall fuse-producers",
    ],
)
@pytest.mark.parametrize("case", CASES)
def test_tiling_keeps_values(case, options):
    body, model = CASES[case]
    text, library = optimized(f"--tw-tile-linalg={options}", FUNCTION.format(body))
    assert "scf.for" in text
    for size in (1, 4, 7):
        arrays = np.full((4, size, size), 7, np.int32)
        arrays[:2] = np.random.default_rng(size).integers(-9, 9, (2, size, size))
        expected = model(*arrays[:2])
        fields = [(x.ctypes.data, x.ctypes.data, 0, size, size, size, 1) for x in arrays]
        library.f(*(ctypes.c_int64(field) for memref in fields for field in memref))
        for got, want in zip(arrays[2:], expected, strict=True):
            np.testing.assert_array_equal(got, np.broadcast_to(want, got.shape))


VIEWS = """
!row = memref<4xi32, strided<[1], offset: ?>>
func.func private @last(%row: !row) -> i32 {
  %c3 = arith.constant 3 : index
  %x = memref.load %row[%c3] : !row
  return %x : i32
}
func.func @f(%bytes: memref<?xi8>, %shift: index, %offset: index) -> i32 {
  %c0 = arith.constant 0 : index
  %count = arith.constant 90 : index
  %array = memref.view %bytes[%shift][%count] : memref<?xi8> to memref<?xi32>
  %matrix = memref.reinterpret_cast %array to offset: [%offset], sizes: [4, 8], strides: [8, 1]
      : memref<?xi32> to memref<4x8xi32, strided<[8, 1], offset: ?>>
  %rows = memref.subview %matrix[1, 0] [2, 8] [1, 1]
      : memref<4x8xi32, strided<[8, 1], offset: ?>> to memref<2x8xi32, strided<[8, 1], offset: ?>>
  %row = memref.subview %rows[1, 2] [1, 4] [1, 1]
      : memref<2x8xi32, strided<[8, 1], offset: ?>> to !row
  %first = memref.load %row[%c0] : !row
  %last = call @last(%row) : (!row) -> i32
  %product = arith.muli %first, %last : i32
  return %product : i32
}
"""


def test_rebased_and_declared_views_reach_the_same_elements():
    text, library = optimized("--tw-triton-to-linalg", VIEWS)
    assert "memref<4xi32, strided<[1], offset: 18>>" in text
    array = np.arange(100, dtype=np.int32)
    product = library.f(*exported.memref(array.ctypes.data), *map(ctypes.c_int64, (12, 5)))
    assert product == (3 + 5 + 18) * (3 + 5 + 21)

"""What tuning chooses, and which launches then get it."""

import json
import math
from unittest import mock

import numpy
import pytest
import torch
import triton
import triton.language as tl

from nvidia import pretended_gpu
from tilewright._tune import configs, report
from tune.workloads import Bench, add_rows, choices, is_folded, launch_add, process, sum_rows


def likes_eight_warps(metadata):
    return 10 + abs(math.log2(metadata.num_warps) - 3)


def likes_constants_too(metadata):
    return likes_eight_warps(metadata) - 3 * is_folded(metadata)


def test_the_fastest_candidate_is_launched_now_and_in_later_processes(path):
    with process(path, bench := Bench(likes_eight_warps)) as launched:
        launch_add(kernel=launch_add())
    assert bench.tunings == 1 and len(bench.written) == 1 and bench.written[0] is bench.arguments[1]
    assert choices(path) == [(4, {}, {"num_warps": 8})]
    assert "add_rows      11.0        11.0      10.0   1.10x" in report.table()
    with process(path) as later:
        kernel = launch_add(15)
        launch_add(16, kernel=kernel)
    assert [metadata.num_warps for metadata in launched + later] == [8, 8, 8, 4]


def test_constants_serve_only_launches_that_pass_them(path):
    with process(path, Bench(likes_constants_too)):
        launch_add()
    eight = {"num_warps": 8}
    assert choices(path) == [(4, {"n": 8192, "cols": 48}, eight), (4, {}, eight)]
    with process(path) as launched:
        kernel = launch_add()
        for programs, cols in [(8, 80), (9, 48), (8, 48)]:
            launch_add(programs, cols, kernel)
    assert list(map(is_folded, launched)) == [True, False, False, True]


def test_constants_that_win_only_with_forced_guards_are_found(path):
    def time(metadata):
        is_small = "small indices: for" in getattr(metadata, "tilewright_remarks", "")
        return (9 if is_small else 11) if is_folded(metadata) else 10

    with process(path, Bench(time)):
        launch_add()
    assert (4, {"n": 8192, "cols": 48}, {"force": True}) in choices(path)


def test_a_grid_of_numpy_integers_finds_its_entry(path):
    with process(path, Bench(likes_eight_warps)):
        launch_add()
    with process(path) as launched:
        kernel, x = triton.jit(add_rows), torch.zeros(64)
        for size in (8, 8, 16, 8):
            kernel[(numpy.int32(size // 2), numpy.int64(2))](x, x, 8192, 48, 7)
    assert [metadata.num_warps for metadata in launched] == [8, 8, 4, 8]


def test_an_argument_that_keeps_changing_is_no_constant_for_long(path):
    with process(path, bench := Bench(likes_constants_too)) as launched:
        kernel = triton.jit(add_rows)
        for programs in range(4, 12):
            launch_add(programs, kernel=kernel)
    assert bench.tunings == 3 and all(map(is_folded, launched))
    assert (4, {"cols": 48}, {"num_warps": 8}) in choices(path)


def test_constants_that_lose_are_not_tried_for_ever(path):
    def time(metadata):
        return 10 - 3 * (is_folded(metadata) and bench.arguments[3] == 48)

    with process(path, bench := Bench(time)):
        kernel = triton.jit(add_rows)
        for cols in [48, 80, 96, 80, 96, 112, 80]:
            launch_add(cols=cols, kernel=kernel)
    assert bench.tunings == 3


def test_a_candidate_that_disagrees_with_stock_is_dropped(path):
    with process(path, Bench(likes_eight_warps, error=lambda m: 1e-9 * (m.num_warps > 4))):
        launch_add()
    assert choices(path) == [(4, {}, {})]


def test_stock_is_a_candidate(path):
    with process(path, Bench(lambda m: 10 + hasattr(m, "tilewright_waits"))) as launched:
        launch_add()
    assert choices(path) == [(4, {}, {"stock": True})]
    assert not hasattr(launched[0], "tilewright_remarks")


def test_an_untimed_gpu_gets_new_layouts_only_from_tuning(path):
    def has_layouts(metadata):
        return "layouts " in getattr(metadata, "tilewright_remarks", "")

    def time(metadata):
        return 10 - has_layouts(metadata)

    @triton.jit
    def compact(x, out):
        values = tl.load(x + tl.arange(0, 1024))
        tl.store(out + tl.cumsum(values & 1) - 1, values, values & 1 == 1)

    for bench, expected in [(None, False), (Bench(time), True)]:
        path.touch()
        with process(path, bench, capability=80) as launched:
            compact[(1,)](*torch.zeros(2, 1024, dtype=torch.int32))
        assert has_layouts(launched[0]) == expected


@pytest.mark.parametrize("bits", [lambda metadata: metadata.num_warps, lambda metadata: 0])
def test_float_sums_keep_one_order_at_every_size(path, bits):
    def launch(kernel, rows):
        kernel[(rows,)](torch.zeros(64), torch.zeros(64), 4096)

    def time(metadata):
        return 10 + metadata.num_warps * (-0.25 if bench.grid[0] < 16 else 1)

    bench = Bench(time, bits=bits)
    with process(path, bench) as launched:
        launch(kernel := triton.jit(sum_rows), 4), launch(kernel, 4096)
    with process(path) as later:
        launch(triton.jit(sum_rows), 100)
    assert [metadata.num_warps for metadata in launched + later] == [32, 32, 32]


def sum_some_rows(x, out, rows):
    row = tl.program_id(0) % rows
    tl.store(out + row, tl.sum(tl.load(x + row * 4096 + tl.arange(0, 4096))))


def test_float_sums_keep_one_order_in_tritons_specializations(path):
    def launch(rows):
        triton.jit(sum_some_rows)[(rows,)](torch.zeros(64), torch.zeros(64), rows)

    def time(metadata):
        return 10 + metadata.num_warps * (-0.25 if bench.grid[0] < 16 else 1)

    with process(path, bench := Bench(time)) as launched:
        launch(15), launch(16)
    with process(path) as later:
        launch(1)
    assert [metadata.num_warps for metadata in launched + later] == [32, 32, 32]


def test_stock_serves_a_size_at_which_the_common_order_disagrees(path):
    def error(metadata):
        return 99 * (metadata.num_warps != 4 and bench.grid[0] > 4)

    with process(path, bench := Bench(likes_eight_warps, error=error)) as launched:
        for rows in (4, 64):
            triton.jit(sum_rows)[(rows,)](torch.zeros(64), torch.zeros(64), 4096)
    assert [metadata.num_warps for metadata in launched] == [8, 4]


def test_a_kernel_that_is_right_by_luck_keeps_its_warps(path):
    @triton.jit
    def hinted(x, out, first):
        i = tl.multiple_of(tl.load(first), 16) + tl.arange(0, 128)
        tl.store(out + i, tl.load(x + i))

    with process(path, Bench(lambda metadata: metadata.num_warps)):
        hinted[(1,)](torch.zeros(256), torch.zeros(256), torch.ones(1).int())
    assert choices(path) == [(1, {}, {})]


@pytest.mark.parametrize(("rows", "warps"), [(16, 8), (128, 4)])
def test_warps_that_fuse_another_product_are_dropped_though_the_trial_agrees(path, rows, warps):
    @triton.jit
    def shifted(a, b, x, ROWS: tl.constexpr):
        row = tl.arange(0, ROWS)[:, None]
        tile = x + row * 16 + tl.arange(0, 16)
        tl.store(tile, tl.load(a + row) * tl.load(b + row) + tl.load(tile))

    with process(path, Bench(likes_eight_warps)) as launched:
        shifted[(1,)](*torch.zeros(3, 2048), rows)
    assert launched[0].num_warps == warps


def through_table(table):
    tl.store(tl.load(table).to(tl.pointer_type(tl.float32)), 1.0)


def spin(table):
    while tl.atomic_cas(table, tl.cast(0, tl.int64), tl.cast(1, tl.int64)) != 0:
        pass


def chatty(table):
    tl.device_print("at", tl.load(table))


def first_of(pair):
    tl.store(pair[0], 1)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (through_table, "may write memory"),
        (spin, "may wait"),
        (chatty, "prints"),
        (first_of, "tuples"),
    ],
)
def test_what_cannot_be_repeated_is_left_untuned_with_a_remark(path, capsys, function, reason):
    table = torch.zeros(1, dtype=torch.int64)
    with process(path, bench := Bench(likes_eight_warps)) as launched:
        triton.jit(function)[(1,)]((table, table) if function is first_of else table)
    assert len(launched) == 1 and bench.tunings == 0 and choices(path) == []
    assert reason in capsys.readouterr().err and reason in report.table()


def test_no_candidate_is_waited_for_after_the_deadline(path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_TUNE_SECONDS", "1e-9")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(path.parent / "cache"))
    with process(path, Bench(likes_eight_warps)):
        launch_add()
    assert choices(path) == [(4, {}, {})]


def test_nothing_is_tuned_during_a_capture(path):
    capturing = {"is_initialized": lambda: True, "is_current_stream_capturing": lambda: True}
    with process(path, bench := Bench(likes_eight_warps)) as launched:
        with mock.patch.multiple(torch.cuda, **capturing):
            kernel = launch_add()
        assert bench.tunings == 0
        launch_add(kernel=kernel)
    assert [metadata.num_warps for metadata in launched] == [4, 8]


def test_only_an_autotuners_winner_is_tuned_and_it_wins_again_untimed(path):
    def tuner(timer):
        entrants = [triton.Config({}, num_warps=warps) for warps in (1, 2, 4)]
        return triton.autotune(entrants, key=["n"], do_bench=timer)(triton.jit(add_rows))

    times = iter([3.0, 1.0, 2.0])
    with process(path, bench := Bench(lambda metadata: 10)):
        launch_add(kernel=tuner(lambda call, quantiles: (call(), [next(times)] * 3)[1]))
    assert bench.tunings == 1 and not configs._leaders
    assert [each["milliseconds"] for each in json.loads(path.read_text())["configs"]] == [1.0]
    with process(path) as launched:
        launch_add(kernel=tuner(mock.Mock(side_effect=AssertionError)))
    assert [metadata.num_warps for metadata in launched] == [2]


def contest(times, **more):
    entrants = [triton.Config({}, num_warps=warps) for warps in (1, 2, 4)]
    timer = mock.Mock(
        side_effect=[each if each is KeyboardInterrupt else [each] * 3 for each in times]
    )
    return triton.autotune(entrants, key=["n"], do_bench=timer, **more)(triton.jit(add_rows))


def test_an_interrupted_contest_has_no_winner(path):
    with process(path, Bench(lambda metadata: 10)), pytest.raises(KeyboardInterrupt):
        launch_add(kernel=contest([9.0, KeyboardInterrupt]))
    assert not configs._leaders


def test_the_profile_comes_before_an_autotuners_own_cache(path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(path.parent / "cache"))
    with pretended_gpu():
        launch_add(kernel=contest([3.0, 2.0, 1.0], cache_results=True))
    with process(path, Bench(lambda metadata: 10)) as launched:
        launch_add(kernel=contest([3.0, 1.0, 2.0], cache_results=True))
    assert launched[-1].num_warps == 2


def test_a_contest_whose_winner_was_pruned_is_held_again(path):
    with process(path, Bench(lambda metadata: 10)):
        launch_add(kernel=contest([1.0, 2.0, 3.0]))
    pruning = {"early_config_prune": lambda entrants, *_, **__: entrants[1:]}
    with process(path) as launched:
        launch_add(kernel=contest([3.0, 2.0], prune_configs_by=pruning))
    assert launched[-1].num_warps == 4

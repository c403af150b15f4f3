"""The workloads and their sizes.

A workload is a function `work_NAME(size)` in a file under workloads/, which builds its input and
returns the job to time. Its default size is the one that headline figures use.
"""

from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).with_name("workloads")
SIZES = ("tiny", "usual", "deep")
# The compiler was designed on these, and some are Fibonacci in disguise. No headline counts them.
TEXTBOOK_FILES = ("bushy", "deep")
# No fast path was written for these, so they are the best guide to a program that we have not seen.
FRESH_FILES = ("chores_bushy", "chores_deep", "rounds_bushy", "rounds_deep")


@dataclass(frozen=True)
class Workload:
    file: str
    name: str
    sizes: dict[str, int | None]  # None stands for the default

    @property
    def label(self) -> str:
        return f"{self.file}.{self.name}"

    @property
    def is_everyday(self) -> bool:
        return self.file not in TEXTBOOK_FILES

    @property
    def is_fresh(self) -> bool:
        return self.file in FRESH_FILES

    @property
    def headline_size(self) -> str:
        return "deep" if "deep" in self.sizes else "usual"


def _bushy(file: str, **tiny: int) -> list[Workload]:
    return [Workload(file, name, {"tiny": size, "usual": None}) for name, size in tiny.items()]


def _deep(file: str, name: str, tiny: int = 5, usual: int = 300) -> Workload:
    """The usual size fits within the default recursion limit."""
    return Workload(file, name, {"tiny": tiny, "usual": usual, "deep": None})


WORKLOADS = [
    *_bushy(
        "bushy",
        fib=4,
        tree_height=5,
        tree_generator=5,
        many_small_calls=5,
        method_sum=5,
        json_transform=1,
        quicksort=5,
        cached_grid=3,
        match_evaluator=4,
        visitor=4,
    ),
    *_bushy(
        "everyday_bushy",
        merge_sort=5,
        permutations=3,
        n_queens=4,
        knapsack=4,
        edit_distance=3,
        trie=2,
        recursive_descent=4,
        segment_tree=4,
        pretty_printer=1,
        gcd=1,
        modular_power=3,
        hanoi=3,
        interpreter=2,
    ),
    *_bushy(
        "classes_bushy",
        collect=5,
        diameter=5,
        subsets=2,
        leaves=1,
        mirror=5,
        nesting=1,
        partitions=4,
        renderer=1,
    ),
    *_bushy(
        "small_bushy",
        digit_sum=1,
        count_change=5,
        tree_sum=5,
        objects=2,
    ),
    *_bushy(
        "contest_bushy",
        tree_dp=5,
        dinic=8,
        kruskal=4,
        digit_dp=2,
        interval_dp=3,
        treap=4,
        matching=4,
        inverses=1,
        colouring=3,
        lisp_reader=1,
        ast_visitor=1,
        json_merge=1,
        json_paths=1,
        rules=1,
    ),
    *_bushy(
        "applications_bushy",
        dotted_settings=2,
        redact=2,
        schema=5,
        folders=5,
        menu=5,
        markup=5,
        sudoku=1,
        word_search=2,
        minimax=2,
        binary_search=5,
        heap_sort=5,
        avl=5,
        kd_tree=5,
        snowflake=1,
        decision_forest=1,
        word_break=1,
        wildcards=5,
        combination_sum=8,
        derivatives=1,
        interpolation=5,
    ),
    *_bushy(
        "solutions_bushy",
        tree_knapsack=5,
        cut_vertices=1,
        project_selection=5,
        collapsing_bridges=5,
        salesman=5,
        range_reversals=5,
        lazy_sums=5,
        centroids=5,
    ),
    *_bushy(
        "chores_bushy",
        document_diff=1,
        order_export=1,
        bencode=1,
        sql_filters=1,
        widget_layout=5,
        gps_track=5,
        brace_expansion=1,
        text_chunks=1,
        url_routing=2,
        generic_types=1,
        pivot_table=5,
        amounts_in_words=2,
        org_chart=5,
        role_permissions=1,
    ),
    *_bushy(
        "rounds_bushy",
        monster_game=5,
        range_kth=5,
        subarray_squares=5,
        interval_game=3,
        dispatching=5,
        closest_pair=5,
    ),
    _deep("deep", "list_fold"),
    _deep("deep", "tail_loop"),
    _deep("deep", "mutual_tail"),
    _deep("deep", "ackermann", tiny=0, usual=4),
    _deep("deep", "graph_dfs"),
    _deep("deep", "union_find"),
    _deep("deep", "cached_dp"),
    _deep("deep", "generator_chain"),
    _deep("everyday_deep", "flood_fill", tiny=4),
    _deep("everyday_deep", "bst_insert"),
    _deep("everyday_deep", "bst_validate"),
    _deep("everyday_deep", "tarjan"),
    _deep("everyday_deep", "topological_sort"),
    _deep("everyday_deep", "deep_copy", tiny=2, usual=150),
    _deep("everyday_deep", "flatten"),
    _deep("everyday_deep", "reverse_list"),
    _deep("everyday_deep", "palindrome"),
    _deep("everyday_deep", "coin_change"),
    _deep("everyday_deep", "scope_lookup"),
    _deep("everyday_deep", "coroutine"),
    _deep("classes_deep", "explore"),
    _deep("classes_deep", "gather"),
    _deep("classes_deep", "length"),
    _deep("classes_deep", "assembly", usual=150),
    _deep("classes_deep", "harmonic"),
    _deep("classes_deep", "index_of"),
    _deep("contest_deep", "rerooting"),
    _deep("contest_deep", "bridges"),
    _deep("contest_deep", "euler_tour"),
    _deep("contest_deep", "longest_path"),
    _deep("contest_deep", "holiday"),
    _deep("contest_deep", "potentials"),
    _deep("contest_deep", "factorial"),
    _deep("contest_deep", "nested_parser", usual=100),
    _deep("contest_deep", "json_keys", usual=150),
    _deep("applications_deep", "merge_lists"),
    _deep("applications_deep", "comment_thread"),
    _deep("applications_deep", "commit_history"),
    _deep("applications_deep", "spreadsheet"),
    _deep("applications_deep", "maze"),
    _deep("applications_deep", "house_robber"),
    _deep("applications_deep", "loan"),
    _deep("applications_deep", "pagination"),
    _deep("applications_deep", "rope"),
    _deep("applications_deep", "autograd"),
    _deep("applications_deep", "river_network"),
    _deep("applications_deep", "run_lengths"),
    _deep("solutions_deep", "independent_sets"),
    _deep("solutions_deep", "one_way_roads"),
    _deep("solutions_deep", "two_sat"),
    _deep("solutions_deep", "parking"),
    _deep("solutions_deep", "frog"),
    _deep("solutions_deep", "heavy_light"),
    _deep("chores_deep", "middleware"),
    _deep("chores_deep", "error_chain"),
    _deep("chores_deep", "incremental_backups"),
    _deep("chores_deep", "query_plan"),
    _deep("chores_deep", "redirects"),
    _deep("chores_deep", "mark_and_sweep"),
    _deep("chores_deep", "skeleton"),
    _deep("chores_deep", "retries"),
    _deep("chores_deep", "audit_log"),
    _deep("chores_deep", "ini_file"),
    _deep("chores_deep", "unclosed_tags"),
    _deep("chores_deep", "itinerary"),
    _deep("rounds_deep", "mail_delivery"),
    _deep("rounds_deep", "planet_cycles"),
    _deep("rounds_deep", "distance_queries"),
    _deep("rounds_deep", "distinct_colours"),
    _deep("rounds_deep", "biconnected_blocks"),
    _deep("rounds_deep", "decodings"),
]

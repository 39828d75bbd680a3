"""Aligning the cells of two releases of a chapter, to position the cells that a student added."""

from collections.abc import Sequence

from nbformat import NotebookNode

MIN_SIMILARITY = 0.15  # unrelated cells of one chapter rarely share more of their trigrams


def align_cells(
    old_cells: Sequence[NotebookNode], new_cells: Sequence[NotebookNode]
) -> dict[int, int]:
    """Map indices of `old_cells` to indices of `new_cells`, in order, maximizing similarity."""
    similarities = _compute_similarities(old_cells, new_cells)

    # best_scores[i][j] is the best total similarity of old_cells[i:] and new_cells[j:].
    best_scores = [[0.0] * (len(new_cells) + 1) for _ in range(len(old_cells) + 1)]
    for i in reversed(range(len(old_cells))):
        for j in reversed(range(len(new_cells))):
            match_score = similarities[i][j] + best_scores[i + 1][j + 1]
            best_scores[i][j] = max(match_score, best_scores[i + 1][j], best_scores[i][j + 1])

    new_index_by_old_index = {}
    i = j = 0
    while i < len(old_cells) and j < len(new_cells):
        if best_scores[i][j] == best_scores[i + 1][j]:
            i += 1
        elif best_scores[i][j] == best_scores[i][j + 1]:
            j += 1
        else:
            new_index_by_old_index[i] = j
            i, j = i + 1, j + 1
    return new_index_by_old_index


def _compute_similarities(
    old_cells: Sequence[NotebookNode], new_cells: Sequence[NotebookNode]
) -> list[list[float]]:
    """Compute the trigram Jaccard index of each pair from `old_cells` and `new_cells`.

    It is 0 below `MIN_SIMILARITY`, and for cells of different types.
    """
    new_trigram_sets = [_extract_trigrams(cell.source) for cell in new_cells]
    similarities = []
    for old_cell in old_cells:
        old_trigrams = _extract_trigrams(old_cell.source)
        similarity_row = []
        for new_cell, new_trigrams in zip(new_cells, new_trigram_sets, strict=True):
            intersection_size = len(old_trigrams & new_trigrams)
            similarity = intersection_size / max(
                1, len(old_trigrams) + len(new_trigrams) - intersection_size
            )
            is_related = old_cell.cell_type == new_cell.cell_type and similarity >= MIN_SIMILARITY
            similarity_row.append(similarity if is_related else 0.0)
        similarities.append(similarity_row)
    return similarities


def _extract_trigrams(text: str) -> set[str]:
    return {text[start : start + 3] for start in range(len(text) - 2)}

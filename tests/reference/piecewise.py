"""Beat the Winner Reset, MDB and DETECT, with plain queues and lists.

Each takes the first arm's score in every round, and yields the duel that it asked for and the
number of restarts after it.
"""

from collections import defaultdict, deque

import numpy as np


def beat_the_winner_reset(scores, order):
    queue = deque(order)
    incumbent, challenger = queue.popleft(), queue.popleft()
    needed, wins, losses, restarts = 1, 0, 0, 0
    for score in scores:
        duel = (incumbent, challenger)
        wins, losses = wins + score, losses + 1 - score
        if wins >= needed:
            queue.append(challenger)
            challenger, needed, wins, losses = queue.popleft(), needed + 1, 0, 0
        elif losses >= needed:
            queue.append(incumbent)
            incumbent, challenger, needed, wins, losses = challenger, queue.popleft(), 1, 0, 0
            restarts += 1
        yield duel, restarts


def has_changed(scores, window, threshold):
    if len(scores) < window:
        return False
    older, newer = np.reshape(scores[-window:], (2, -1)).sum(axis=1)
    return abs(newer - older) > threshold


def mdb(scores, new_policy, pairs, window, threshold, gamma):
    policy, seen, age, restarts = new_policy(), defaultdict(list), 0, 0
    for score in scores:
        position = age % int(len(pairs) / gamma)
        age += 1
        if position < len(pairs):
            duel = pairs[position]
            seen[duel].append(score)
            if has_changed(seen[duel], window, threshold):
                policy, seen, age, restarts = new_policy(), defaultdict(list), 0, restarts + 1
        else:
            duel = policy.play(score)
        yield duel, restarts


def detect(scores, new_policy, k, window, threshold, explore_rounds):
    policy, seen, age, restarts = new_policy(), defaultdict(list), 0, 0
    for score in scores:
        age += 1
        if age <= explore_rounds:
            duel = policy.play(score)
        else:
            rivals = [arm for arm in range(k) if arm != policy.winner()]
            duel = (policy.winner(), rivals[(age - explore_rounds - 1) % len(rivals)])
            seen[duel].append(score)
            if has_changed(seen[duel], window, threshold):
                policy, seen, age, restarts = new_policy(), defaultdict(list), 0, restarts + 1
        yield duel, restarts

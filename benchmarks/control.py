"""How often FittedQ's defaults solve an environment, and in how many steps and seconds.

Arguments select environments by a part of their names. The defaults were chosen on CartPole and CliffWalking,
with seeds under 100. Each budget trains a new agent, which is scored on 100 new episodes.
"""

import sys
import time

import gymnasium as gym
import numpy as np
from harness import duration

import foldwise as fw

SEEDS = range(100, 110)
# The return to reach, and the budgets of steps. All but the cliff's are Gymnasium's thresholds.
TASKS = {
    "CliffWalking-v1": (-13, [1000, 2000, 30_000]),
    "CartPole-v1": (475, [5000, 10_000, 30_000]),
    "FrozenLake-v1": (0.7, [30_000]),
    "Taxi-v4": (8, [30_000]),
    "Acrobot-v1": (-100, [30_000]),
}


def run(name, steps, seed):
    env, started = gym.make(name), time.perf_counter()
    agent = fw.FittedQ(random_state=seed).learn(env, steps)
    seconds = time.perf_counter() - started
    return agent.evaluate(env, 100, seed=seed, max_steps=env.spec.max_episode_steps or 200).value, seconds


def main():
    print("| Environment | Target | Steps | Seeds that reach it | Mean return | Worst | Learning |")
    print("|---" * 7 + "|")
    for name, (target, budgets) in TASKS.items():
        if any(word in name for word in sys.argv[1:] or [""]):
            for steps in budgets:
                returns, seconds = np.transpose([run(name, steps, seed) for seed in SEEDS])
                print(
                    f"| {name} | {target} | {steps:,} | {np.sum(returns >= target)} of {len(SEEDS)} | "
                    f"{returns.mean():.4g} | {returns.min():.4g} | {duration(np.median(seconds))} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()

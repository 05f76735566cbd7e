"""A search with Optuna, which prunes poor runs by their evaluations: pip install optuna

python examples/optuna_search.py
"""

from typing import Any

import optuna

import async_rl


def objective(trial: optuna.Trial) -> float:
    def on_metrics(metrics: dict[str, Any]) -> None:
        if "score/evaluation" in metrics:
            trial.report(metrics["score/evaluation"], step=metrics["step"] // 10_000)
            if trial.should_prune():
                raise async_rl.StopTraining

    summary = async_rl.train(
        env="CartPole-v1",
        learning_rate=trial.suggest_float("learning_rate", 1e-5, 1e-2, log=True),
        total_steps=100_000,
        eval_every_steps=10_000,
        on_metrics=on_metrics,
        quiet=True,
    )
    if summary["status"] == "stopped":
        raise optuna.TrialPruned
    return float(summary["score"])


if __name__ == "__main__":
    study = optuna.create_study(direction="maximize", pruner=optuna.pruners.MedianPruner(n_startup_trials=3))
    study.optimize(objective, n_trials=10)
    print(study.best_params)

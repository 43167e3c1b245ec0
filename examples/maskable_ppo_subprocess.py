"""MaskablePPO on single envs in subprocesses. The batched env of ``maskable_ppo.py`` is many times faster."""

from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv

import acqenv

if __name__ == "__main__":
    venv = make_vec_env(
        "acqenv:FeatureAcquisition-Cube-v0",  # the prefix makes each worker import acqenv
        n_envs=2,
        env_kwargs={"reward": "shaped"},
        vec_env_cls=SubprocVecEnv,
        vec_env_kwargs={"start_method": "spawn"},  # a fork can hang once torch has used threads
    )
    model = MaskablePPO(
        "MlpPolicy",
        venv,
        n_steps=256,
        batch_size=128,
        learning_rate=2e-3,
        gamma=1.0,
        gae_lambda=0.5,
        seed=0,
        device="cpu",
    )
    model.learn(10_000)
    venv.close()

    print(acqenv.evaluate(model, acqenv.load_task("Cube")))

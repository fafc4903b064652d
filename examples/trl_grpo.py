"""GRPO with TRL on Fox and Hounds: python examples/trl_grpo.py [STEPS] [TEST_POSITIONS] [MODEL]"""

import sys
import tempfile

import torch
from datasets import load_dataset
from transformers import AutoTokenizer, pipeline, set_seed
from trl import GRPOConfig, GRPOTrainer

from marblegym.agents import load, score_replies
from marblegym.envs import load_game
from marblegym.training import dataset

STEPS = int(sys.argv[1]) if len(sys.argv) > 1 else 30
TEST_POSITIONS = int(sys.argv[2]) if len(sys.argv) > 2 else 200
MODEL = sys.argv[3] if len(sys.argv) > 3 else "HuggingFaceTB/SmolLM2-135M-Instruct"
OPENING, TOKENS = "Legal move:", 5  # so small a model hardly names a move unless its reply is begun for it
HARDWARE = {"use_cpu": not torch.cuda.is_available(), "activation_checkpointing": False}
game = load_game("FoxGame-v0", variant="hounds8")
tokenizer = AutoTokenizer.from_pretrained(MODEL)


def as_chat(row):
    chat = [{"role": "user", "content": row["prompt"]}]
    text = tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
    return {"prompt": text + OPENING}


def reward(completions, position, **_):
    return score_replies(game.parse(position), completions).tolist()


def report(name, replies):
    scores = score_replies(states, replies)
    print(f"{name}: {(scores > -1).mean():.1%} legal, {(scores > -0.5).mean():.1%} right of {len(scores)}")


def ask(model):
    set_seed(0)
    generate = pipeline("text-generation", model, dtype="bfloat16", return_full_text=False)
    answers = generate(test["prompt"], max_new_tokens=TOKENS, do_sample=True, temperature=1.0, top_k=0)
    return [answer["generated_text"] for (answer,) in answers]


with tempfile.TemporaryDirectory() as folder:
    dataset("FoxGame-v0", 4000, f"{folder}/hounds", options={"variant": "hounds8"})
    data = load_dataset(f"{folder}/hounds", cache_dir=folder)
    data = data.filter(lambda row: row["difficulty"] != "trivial").map(as_chat)
    test = data["test"][:TEST_POSITIONS]
    states = game.parse(test["position"])
    report("random", [game.format_move(action) for action in load("random", seed=0).act(states)])
    report("before", ask(MODEL))
    config = GRPOConfig(folder, max_steps=STEPS, learning_rate=2e-5, max_completion_length=TOKENS, **HARDWARE)
    GRPOTrainer(MODEL, reward, config, data["train"]).train()
    report("after", ask(f"{folder}/checkpoint-{STEPS}"))

"""Text generation with transformers, on a small model with random weights."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM

torch.manual_seed(0)
config = LlamaConfig(
    vocab_size=1000, hidden_size=256, intermediate_size=512, num_hidden_layers=4, num_attention_heads=4
)
model = LlamaForCausalLM(config).to("cuda", torch.bfloat16).eval()
prompt = torch.randint(3, 1000, (2, 16), device="cuda")
for options in [{}, {"do_sample": True, "top_p": 0.9}, {"num_beams": 3}]:
    print(model.generate(prompt, max_new_tokens=24, pad_token_id=0, **options).tolist())

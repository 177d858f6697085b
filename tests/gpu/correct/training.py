"""Mixed-precision training that reads from a pinned-memory DataLoader with worker processes."""

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(0)
torch.backends.cudnn.deterministic = True
dataset = TensorDataset(torch.randn(1024, 3, 32, 32), torch.randint(10, (1024,)))
loader = DataLoader(dataset, batch_size=64, shuffle=True, pin_memory=True, num_workers=2)
model = nn.Sequential(
    nn.Conv2d(3, 32, 3, padding=1),
    nn.BatchNorm2d(32),
    nn.ReLU(),
    nn.Conv2d(32, 64, 3, stride=2, padding=1),
    nn.Flatten(2),
    nn.TransformerEncoderLayer(256, 4, 512, batch_first=True),
    nn.Flatten(),
    nn.Linear(64 * 256, 10),
).cuda()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
scaler = torch.amp.GradScaler()
for _ in range(3):
    for images, labels in loader:
        with torch.autocast("cuda"):
            logits = model(images.cuda(non_blocking=True))
            loss = nn.functional.cross_entropy(logits, labels.cuda(non_blocking=True))
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
    print(f"{loss.item():.3f}")

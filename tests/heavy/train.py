"""A short training run with worker processes, on the GPU if there is one."""

import torch

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
inputs = torch.randn(2048, 256)
dataset = torch.utils.data.TensorDataset(inputs, inputs[:, :8].sum(1, keepdim=True))
loader = torch.utils.data.DataLoader(dataset, batch_size=128, num_workers=2, pin_memory=device == "cuda")
model = torch.nn.Sequential(torch.nn.Linear(256, 512), torch.nn.ReLU(), torch.nn.Linear(512, 1)).to(device)
optimizer = torch.optim.Adam(model.parameters())
for _ in range(5):
    for batch, targets in loader:
        optimizer.zero_grad()
        loss = torch.nn.functional.mse_loss(model(batch.to(device, non_blocking=True)), targets.to(device))
        loss.backward()
        optimizer.step()
print(device, f"{loss.item():.4f}")

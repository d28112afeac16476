"""tinygrad on OpenCL: trains two linear layers on made-up data. Prints the loss now and then."""

from tinygrad import Tensor, nn

Tensor.manual_seed(1)
layers = [nn.Linear(64, 128), nn.Linear(128, 10)]
optimiser = nn.optim.SGD(nn.state.get_parameters(layers), lr=0.05)
inputs, wanted = Tensor.randn(256, 64).realize(), Tensor.randn(256, 10).realize()
for step in range(100):
    optimiser.zero_grad()
    loss = (layers[1](layers[0](inputs).relu()) - wanted).square().mean().backward()
    loss.realize(*optimiser.schedule_step())
    if step % 20 == 0:
        print(f"{loss.item():.3f}")

"""Whether a rate is held on the simulated line, with held-out spectra."""

from held_out import model_and_spectra, table_arguments
from spectrasort.cli.display import show_simulation
from spectrasort.cli.simulate import sort_with_display
from spectrasort.line.config import Simulation

parser = table_arguments(__doc__)
parser.add_argument("--rate", type=float, nargs="+", default=[100])
parser.add_argument("--items", type=int, default=30_000)
parser.add_argument("--machine", default="belt")
options = parser.parse_args()
model, spectra = model_and_spectra(options)
for rate in options.rate:
    show_simulation(sort_with_display(model, spectra, Simulation(rate=rate, items=options.items), options.machine))

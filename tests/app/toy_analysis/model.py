"""Its group model."""

from morphosphere.pipelines.analyses.model import Model
from morphosphere.workflows.group import ModelSteps


class GlowModel(Model):
    def build(self, study, processing, glm, about):
        ball = self.options.bids_dir / "ball.surf.gii"
        steps = ModelSteps(self.graph, self.outcome(study), table=self.listing, mesh=ball, **glm)
        self._publish_test(steps, about)
        self._publish_maps(steps, about)
        return f"Glow: blurred by {processing['ball']['ToyFWHM']:g} mm."


MODEL = GlowModel

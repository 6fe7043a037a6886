import io

import pytest
import torch
from PIL import Image

from tests.builders import needs_gpu
from tests.encoders import tiny_image_encoder, tiny_text_encoder

pytestmark = needs_gpu


def picture(number):
    file = io.BytesIO()
    Image.effect_mandelbrot((30, 20), (-2, -1, number / 9, 1), 20).save(file, "PNG")
    return file.getvalue()


@pytest.mark.parametrize("modality", ["text", "image"])
def test_vectors_are_those_of_the_cpu_to_a_cosine(modality, tmp_path):
    from viewrec.features.checkpoint import find_checkpoint
    from viewrec.features.image_encoder import ImageEncoder
    from viewrec.features.text_encoder import TextEncoder

    kind, save, items = {
        "text": (TextEncoder, tiny_text_encoder, [f"cup {n} " * (n % 9) for n in range(900)]),
        "image": (ImageEncoder, tiny_image_encoder, [picture(n) for n in range(70)]),
    }[modality]
    checkpoint = find_checkpoint("encoder", str(save(tmp_path)))
    both = (torch.from_numpy(kind(checkpoint, device)(items)) for device in ("cuda", "cpu"))
    assert torch.cosine_similarity(*both).min() > 0.999

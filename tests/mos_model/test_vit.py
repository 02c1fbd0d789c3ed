import torch
from timm.models import vision_transformer
from torch import nn
from torch.testing import assert_close

from mos_model.vit import Block, Tokeniser, TokenPool


def test_a_block_equals_timms_with_the_same_weights():
    theirs = vision_transformer.Block(
        16, 4, qkv_bias=True, init_values=1, norm_layer=lambda w, **_: nn.LayerNorm(w, 1e-6)
    )
    for parameter in theirs.parameters():
        nn.init.normal_(parameter, std=0.5)
    ours = Block(16, 4, domains=2)
    ours.attention_norm.layers[1], ours.mlp_norm.layers[1] = theirs.norm1, theirs.norm2
    ours.qkv, ours.attention_out, ours.attention_scale = theirs.attn.qkv, theirs.attn.proj, theirs.ls1.gamma
    ours.mlp_in, ours.mlp_out, ours.mlp_scale = theirs.mlp.fc1, theirs.mlp.fc2, theirs.ls2.gamma
    tokens = torch.randn(3, 7, 16)
    assert_close(ours(tokens, 1), theirs(tokens))
    assert not torch.allclose(ours(tokens, 0), theirs(tokens), atol=0.01)


def test_tokens_are_the_class_token_and_then_the_patches_row_by_row(small_embedder_config):
    tokeniser, crop = Tokeniser(small_embedder_config), torch.randn(3, 28, 14)
    patches = [crop[:, y : y + 7, x : x + 7] for y in range(0, 28, 7) for x in range(0, 14, 7)]
    projected = [(tokeniser.patch.weight * patch).sum((1, 2, 3)) + tokeniser.patch.bias for patch in patches]
    assert_close(tokeniser(crop[None]), torch.stack([torch.zeros(16), *projected]) + tokeniser.positions)


def test_pooling_joins_the_class_token_to_the_mean_patch():
    tokens = torch.tensor([[[3.0, 1], [0, 4], [1, 9], [2, 5], [7, 1]]])
    assert_close(TokenPool(2, 1)(tokens, 0), torch.tensor([[1, -1, -0.5, 0.5]]))

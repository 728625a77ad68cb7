"""The DCASE 2022 baseline's step as anyone would write it.

It uses stock layers and fp32, and computes mels from waveforms at each step.
"""

import copy

import torch
from torch import nn
from torch.nn import functional

FILTERS = (16, 32, 64, 128, 128, 128, 128)
STRONG, WEAK = 12, 12


class Gate(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.linear = nn.Linear(channels, channels)

    def forward(self, values):
        return self.linear(values.permute(0, 2, 3, 1)).permute(0, 3, 1, 2) * values.sigmoid()


class PlainCrnn(nn.Module):
    def __init__(self, classes=10, dropout=0.5):
        super().__init__()
        layers = []
        for index, (inputs, outputs) in enumerate(zip((1, *FILTERS), FILTERS, strict=False)):
            layers += [
                nn.Conv2d(inputs, outputs, 3, padding=1),
                nn.BatchNorm2d(outputs, eps=1e-3, momentum=0.99),
                Gate(outputs),
            ]
            layers += [nn.Dropout(dropout), nn.AvgPool2d((2, 2) if index < 2 else (1, 2))]
        self.convolutions = nn.Sequential(*layers)
        self.gru = nn.GRU(128, 128, num_layers=2, batch_first=True, bidirectional=True)
        self.dropout = nn.Dropout(dropout)
        self.classifier, self.attention = nn.Linear(256, classes), nn.Linear(256, classes)

    def forward(self, mels):
        decibels = (20 * mels.clamp_min(1e-5).log10()).clamp(-50, 80)
        low, high = decibels.amin((1, 2), keepdim=True), decibels.amax((1, 2), keepdim=True)
        hidden = self.convolutions(((decibels - low) / (high - low + 1e-8))[:, None].contiguous())
        hidden = self.dropout(self.gru(hidden.squeeze(3).transpose(1, 2))[0])
        frames, weights = (
            self.classifier(hidden).sigmoid(),
            self.attention(hidden).softmax(2).clamp(1e-7, 1),
        )
        return frames, (frames * weights).sum(1) / weights.sum(1)


class PlainTrainer:
    def __init__(self, device):
        self.student = PlainCrnn().to(device)
        self.teacher = copy.deepcopy(self.student)
        self.optimizer = torch.optim.Adam(self.student.parameters(), 1e-3)
        self.window = torch.hamming_window(2048, periodic=False, device=device)
        # Triangles on the HTK scale, written out because a bare GPU machine may lack torchaudio.
        corners = 700 * (10 ** torch.linspace(0, torch.tensor(1 + 8000 / 700).log10(), 130) - 1)
        distances, widths = torch.linspace(0, 8000, 1025)[:, None] - corners, corners.diff()
        self.filterbank = (
            torch.minimum(distances[:, :-2] / widths[:-1], -distances[:, 2:] / widths[1:])
            .clamp_min(0)
            .to(device)
        )

    def step(self, waveforms, labels, tags, mix):
        mels = (
            torch.stft(waveforms, 2048, 256, window=self.window, return_complex=True).abs().mT
            @ self.filterbank
        )
        if mix:
            for rows, targets in (
                (slice(STRONG), labels := labels.clone()),
                (slice(STRONG, STRONG + WEAK), tags := tags.clone()),
            ):
                share, order = (
                    torch.distributions.Beta(0.2, 0.2).sample().item(),
                    torch.randperm(len(targets)),
                )
                mels[rows] = share * mels[rows] + (1 - share) * mels[rows][order]
                targets[:] = (share * targets + (1 - share) * targets[order]).clamp(0, 1)
        frames, pooled = self.student(mels)
        with torch.no_grad():
            teacher_frames, teacher_pooled = self.teacher(mels)
        loss = functional.binary_cross_entropy(
            frames[:STRONG], labels
        ) + functional.binary_cross_entropy(pooled[STRONG : STRONG + WEAK], tags)
        loss = loss + 2 * (
            functional.mse_loss(frames, teacher_frames)
            + functional.mse_loss(pooled, teacher_pooled)
        )
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        with torch.no_grad():
            for average, current in zip(
                self.teacher.parameters(), self.student.parameters(), strict=True
            ):
                average.mul_(0.999).add_(current, alpha=0.001)

"""Installing a release's strategy plugin, as pip would."""

import shutil

ENTRY_POINTS = """[ctxchat.strategies]
sliding = release_plugin:SLIDING
digest = release_plugin:DIGEST
"""


def install_plugin(source, site):
    (about := site / "release_plugin-1.0.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: release-plugin\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text(ENTRY_POINTS)
    shutil.copy(source, site / "release_plugin.py")

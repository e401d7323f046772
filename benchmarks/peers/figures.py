"""nilearn's pictures of surfaces."""

from peers.meshes import read_mesh


def nilearn_views(clock, surfaces, values, views, **_):
    """One figure, 7.2 inches wide at 300 dots an inch, as ours is."""
    import nibabel
    from matplotlib.figure import Figure
    from nilearn.plotting import plot_surf_stat_map

    meshes, maps = list(map(read_mesh, surfaces)), [nibabel.load(v).agg_data() for v in values]

    def draw():
        figure = Figure((7.2, 5.4), 300)
        rows = figure.subplots(2, len(views), subplot_kw={"projection": "3d"})
        for row, hemi, mesh, own in zip(rows, ("left", "right"), meshes, maps, strict=True):
            for axes, view in zip(row, views, strict=True):
                plot_surf_stat_map(mesh, own, hemi=hemi, view=view, axes=axes, colorbar=False)
        figure.savefig("picture.png")

    clock(draw)

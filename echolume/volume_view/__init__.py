"""The models behind the Volume tab: camera, colours, slices and the smoothing thread. They use no Qt."""

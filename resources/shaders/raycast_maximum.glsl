// The greatest value along the ray.

float best;

bool is_empty(vec2 range) { return range.y < best; }

vec4 march() {
    best = max(value_at(0.0), span.x);
    float n = 0.0, shown = best > span.x ? 0.0 : -1.0;
    float enough = picking == 0.0 ? span.y : 2.0;
    while (n < count && best < enough) {
        n = skip_from(n);
        for (float run_end = min(n + RUN, count); n < run_end; n += 1.0) {
            float far = segment_start(n + 1.0), value = value_at(far);
            shown = value > best ? far : shown;
            best = max(value, best);
        }
    }
    if (shown < 0.0) return vec4(-1.0);
    // The peak lies between samples. Without this search the jitter would show as grain.
    for (float reach = 0.5 * spacing; reach > 0.04 * spacing; reach *= 0.5) {
        vec2 places = clamp(shown + vec2(-reach, reach), 0.0, extent);
        vec2 found = vec2(value_at(places.x), value_at(places.y));
        float higher = max(found.x, found.y);
        shown = higher <= best ? shown : found.x > found.y ? places.x : places.y;
        best = max(higher, best);
    }
    float grey = (best - span.x) / (span.y - span.x);
#if SEGMENTS == SURFACES
    grey = min(grey, 1.0);
    passing = 1.0 - grey;
#endif
    return vec4(vec3(grey), shown);
}

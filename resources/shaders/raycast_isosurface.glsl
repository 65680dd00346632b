// The first place where the value reaches a level.

const vec3 SURFACE_COLOUR = vec3(0.93, 0.86, 0.75);
const float CUT_SHADE = 0.7;  // A side that cuts through the inside is closed, and a little darker.

bool is_empty(vec2 range) { return range.y < span.x; }

vec4 march() {
    bool cut = value_at(0.0) >= span.x, hit = cut;
    float n = 0.0;
    while (n < count && !hit) {
        n = skip_from(n);
        for (float run_end = min(n + RUN, count); n < run_end && !hit; n += 1.0) {
            hit = value_at(segment_start(n + 1.0)) >= span.x;
        }
    }
    if (!hit) return vec4(-1.0);
    float outside = segment_start(n - 1.0), inside = segment_start(n);
    for (int halving = 0; halving < 8; ++halving) {
        float middle = 0.5 * (outside + inside);
        if (value_at(middle) >= span.x) inside = middle; else outside = middle;
    }
    vec2 lit = cut ? cut_lighting(CUT_SHADE) : lighting(gradient_at(inside));
    passing = 0.0;
    return vec4(SURFACE_COLOUR * lit.x + lit.y, inside);
}

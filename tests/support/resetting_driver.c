/* Preloaded, this lets a test reset the graphics driver. As on a real one, each context that exists by then
   reports the reset from then on, and has lost its textures. It stands between Qt and GLX, which has no
   resets under Xvfb. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

enum { MOST = 4096, STRATEGY = 0x8256, LOSE_ON_RESET = 0x8252, UNKNOWN_RESET = 0x8255 };
enum { FLAGS = 0x2094, ROBUST = 4 };

#define REAL(type, name, ...) ((type (*)(__VA_ARGS__))real(name))

static struct { void *context; int notified, lost; } known[MOST];
static int count;

static void *real(const char *name) {
    static void *(*find)(const char *);
    if (!find) find = dlsym(dlopen("libGL.so.1", RTLD_NOW), "glXGetProcAddress");
    return find(name);
}

/* The newest entry comes first, since an address may be used again. */
static int current(void) {
    void *context = REAL(void *, "glXGetCurrentContext", void)();
    for (int index = count; index-- > 0;)
        if (known[index].context == context) return index;
    return MOST - 1;
}

void reset_driver(void) {
    for (int index = 0; index < count; index++) known[index].lost = 1;
}

static unsigned reset_status(void) {
    return known[current()].notified && known[current()].lost ? UNKNOWN_RESET : 0;
}

static void *create_context(void *display, void *config, void *share, int direct, const int *asked) {
    int passed[64], length = 0, notified = 0;
    for (; *asked; asked += 2) {
        if (*asked == STRATEGY) {
            notified = asked[1] == LOSE_ON_RESET;
        } else {
            passed[length++] = asked[0];
            passed[length++] = *asked == FLAGS ? asked[1] & ~ROBUST : asked[1];
        }
    }
    passed[length] = 0;
    void *context = REAL(void *, "glXCreateContextAttribsARB", void *, void *, void *, int, const int *)(
        display, config, share, direct, passed);
    if (context && count < MOST - 1) {
        int lost = 0;  /* What shares with a lost context is lost too. */
        for (int index = 0; index < count; index++)
            if (known[index].context == share) lost = known[index].lost;
        known[count].context = context, known[count].notified = notified, known[count++].lost = lost;
    }
    return context;
}

void glGetIntegerv(unsigned name, int *value) {
    if (name == STRATEGY && known[current()].notified) *value = LOSE_ON_RESET;
    else REAL(void, "glGetIntegerv", unsigned, int *)(name, value);
}

const char *glXQueryExtensionsString(void *display, int screen) {
    static char all[8192];
    snprintf(all, sizeof all, "%s GLX_ARB_create_context_robustness",
             REAL(const char *, "glXQueryExtensionsString", void *, int)(display, screen));
    return all;
}

void *glXGetProcAddress(const char *name) {
    if (strstr(name, "glGetGraphicsResetStatus")) return reset_status;
    if (!strcmp(name, "glXCreateContextAttribsARB")) return create_context;
    return real(name);
}

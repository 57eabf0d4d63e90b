/* The Clawfleet plugin ABI, for hardware plugins and payout policies. C11.
 *
 * A plugin is a shared library that exports one function, which CLAWFLEET_EXPORT defines. It returns a static table
 * that starts with a clawfleet_header. No memory changes hands, and no pointer from the host outlives its call.
 * docs/developer/plugins.md has the rules.
 *
 * After its header, a table has only pointers to functions, which are called slots. The slots that ABI 1 began with
 * are required, and none of them may be null. Today those are all the slots that there are.
 *
 * A new slot is added at the end of its table, and CLAWFLEET_ABI_VERSION stays the same. Such a slot is optional: a
 * plugin may leave it null, or have a table that ends before it, and the slot's comment says what the host does then.
 * The host reads nothing past table_bytes, and ignores slots that it does not know. So a plugin must also work when
 * its optional slots are never called. Fill a table in by name (.decide = decide), which leaves new slots null.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef CLAWFLEET_H
#define CLAWFLEET_H

#include <stdint.h>

/* ---- Both kinds ---- */

enum {
    CLAWFLEET_ABI_VERSION = 1,
    CLAWFLEET_MESSAGE_BYTES = 1024,
};

enum { CLAWFLEET_KIND_HARDWARE = 1, CLAWFLEET_KIND_POLICY = 2 };

/* What a fallible function returns. With CLAWFLEET_FAILED, it writes a sentence into its `error`. */
typedef int32_t clawfleet_code;
enum { CLAWFLEET_OK = 0, CLAWFLEET_FAILED = -1 };

/* NUL-terminated UTF-8. */
typedef char clawfleet_message[CLAWFLEET_MESSAGE_BYTES];

typedef struct {
    uint32_t abi_version;
    uint32_t kind;
    uint32_t table_bytes; /* the size of the whole table */
    const char *name;     /* 1 to 32 of a-z, 0-9 and _ */
    const char *version;  /* 1 to 32 printable ASCII characters, with no space */
} clawfleet_header;

#define CLAWFLEET_POLICY_HEADER(name, version) \
    { CLAWFLEET_ABI_VERSION, CLAWFLEET_KIND_POLICY, sizeof(clawfleet_policy), name, version }
#define CLAWFLEET_HARDWARE_HEADER(name, version) \
    { CLAWFLEET_ABI_VERSION, CLAWFLEET_KIND_HARDWARE, sizeof(clawfleet_hardware), name, version }

/* Defines the entry point: CLAWFLEET_EXPORT(ladder, TABLE) */
#define CLAWFLEET_EXPORT(name, table) \
    __attribute__((visibility("default"))) const clawfleet_header *clawfleet_plugin_##name(void); \
    const clawfleet_header *clawfleet_plugin_##name(void) { return &(table).header; }

/* ---- Payout policies ----
 *
 * A policy is a pure function. It runs in a process with no files, network or threads, and must answer within 250 ms.
 *
 * The param, terms, grip, context, outcome and settlement that the host passes are each followed by 256 zero bytes, so
 * that they can grow. A later field starts at or past today's size of its struct, and zero means "not known".
 */

enum {
    CLAWFLEET_MAX_PARAMS = 32,
    CLAWFLEET_MAX_STATE_BYTES = 64,
    CLAWFLEET_MIN_GRIP_MILLIVOLTS = 5000,
    CLAWFLEET_MAX_GRIP_MILLIVOLTS = 50000,
};

/* The coil's voltage through one game, in millivolts. */
typedef struct {
    uint32_t grab;  /* while the claw closes */
    uint32_t lift;  /* on the way up, as far as the point where the grip weakens */
    uint32_t carry; /* from there to the chute */
} clawfleet_grip;

typedef struct {
    uint64_t integer; /* an integer or an amount; a flag as 0 or 1; a choice as its place among the options */
    double number;
    uint8_t is_set; /* 0 for a parameter that has no default and was left out */
} clawfleet_value;

#define CLAWFLEET_INTEGER(value) { .integer = (value), .is_set = 1 }
#define CLAWFLEET_NUMBER(value) { .number = (value), .is_set = 1 }

enum {
    CLAWFLEET_PARAM_FLAG = 1,
    CLAWFLEET_PARAM_INTEGER = 2,
    CLAWFLEET_PARAM_AMOUNT = 3, /* money, in minor units */
    CLAWFLEET_PARAM_NUMBER = 4,
    CLAWFLEET_PARAM_CHOICE = 5,
};

/* One parameter. The host checks the operator's values against these, and passes them in the same order. */
typedef struct {
    clawfleet_message name;
    clawfleet_message help;    /* one sentence for the operator */
    clawfleet_message options; /* for a choice: "weak|strong" */
    clawfleet_value min;
    clawfleet_value max;
    clawfleet_value default_value;
    double step; /* for a number: what one key press in the service menu adds */
    uint32_t kind;
} clawfleet_param;

/* What a policy promises with one set of parameters at one price. */
typedef struct {
    clawfleet_message odds; /* a sentence for the notice on the cabinet; required */
    uint32_t target_ppm;    /* prizes in a million games, if has_target */
    uint8_t has_target;
    uint8_t needs_prize_sensor;
} clawfleet_terms;

/* Empty at first. It outlives changes of parameters, price and plugin version: treat bytes that make no sense as a
 * fresh start. */
typedef struct {
    uint32_t length;
    uint8_t bytes[CLAWFLEET_MAX_STATE_BYTES];
} clawfleet_state;

typedef struct {
    uint64_t seed;      /* the only source of chance; see clawfleet_throw */
    uint64_t unix_time; /* 0 while the clock is not synced */
    uint64_t plays;     /* in the cabinet's life */
    uint64_t prizes;
    uint64_t price;  /* of one game, in minor units */
    uint32_t streak; /* consecutive games without a prize, straight before this one */
    clawfleet_grip strong;
    clawfleet_grip weak;
} clawfleet_context;

typedef struct {
    uint64_t paid; /* the money that the game's credit stood for */
    uint32_t prizes;
    uint8_t strong;     /* by the policy or by the guarantee */
    uint8_t guaranteed; /* the guarantee made it strong, whatever the policy decided */
    uint8_t free;       /* it took no credit */
    uint8_t booked;     /* no game was played: an attendant booked `prizes` that the prize sensor had missed */
} clawfleet_outcome;

/* It arrives holding the present state, with `charged` set. */
typedef struct {
    clawfleet_state state;
    uint8_t charged;            /* 0 gives the player the game's credit back */
    uint8_t target_unreachable; /* 1 raises an alert */
} clawfleet_settlement;

typedef struct {
    clawfleet_header header;
    /* Describes the parameter at `index` and returns 1, or returns 0 past the last. */
    uint8_t (*param)(uint32_t index, clawfleet_param *param);
    /* States the terms, or refuses the parameters. */
    clawfleet_code (*terms)(const clawfleet_value *values, uint64_t price, clawfleet_terms *terms, char *error);
    /* Gives the next game's grip. It may be asked many times for one game. */
    clawfleet_code (*decide)(const clawfleet_value *values, const clawfleet_state *state,
                             const clawfleet_context *context, clawfleet_grip *grip, char *error);
    /* Takes note of a finished game, with the context that `decide` had, or of a booked prize. */
    clawfleet_code (*settle)(const clawfleet_value *values, const clawfleet_context *context,
                             const clawfleet_outcome *outcome, clawfleet_settlement *settlement, char *error);
    /* The required slots end here. Optional slots are added below this line. */
} clawfleet_policy;

/* 64 random bits (SplitMix64), the same as the Rust SDK's. Start `*dice` as the context's seed. */
static inline uint64_t clawfleet_throw(uint64_t *dice) {
    uint64_t mixed = *dice += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ (mixed >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ (mixed >> 27)) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ (mixed >> 31);
}

/* ---- Hardware ----
 *
 * A hardware plugin runs in the daemon, on its control thread. Only check, open and safe_off may block. Times are
 * nanoseconds of CLOCK_MONOTONIC. Signals that it does not know are to be ignored.
 */

enum {
    CLAWFLEET_INPUT_COIN1,
    CLAWFLEET_INPUT_COIN2,
    CLAWFLEET_INPUT_BILL,
    CLAWFLEET_INPUT_CASHLESS,
    CLAWFLEET_INPUT_LEFT,
    CLAWFLEET_INPUT_RIGHT,
    CLAWFLEET_INPUT_FORWARD,
    CLAWFLEET_INPUT_BACK,
    CLAWFLEET_INPUT_GRAB,
    CLAWFLEET_INPUT_LIMIT_LEFT,
    CLAWFLEET_INPUT_LIMIT_RIGHT,
    CLAWFLEET_INPUT_LIMIT_FRONT,
    CLAWFLEET_INPUT_LIMIT_BACK,
    CLAWFLEET_INPUT_LIMIT_TOP,
    CLAWFLEET_INPUT_LIMIT_BOTTOM,
    CLAWFLEET_INPUT_PRIZE,
    CLAWFLEET_INPUT_TILT,
    CLAWFLEET_INPUT_DOOR,
    CLAWFLEET_INPUT_SERVICE,
    CLAWFLEET_INPUT_KEY_MENU,
    CLAWFLEET_INPUT_KEY_MINUS,
    CLAWFLEET_INPUT_KEY_PLUS,
    CLAWFLEET_INPUT_KEY_TEST,
    CLAWFLEET_INPUT_DRIVER_FAULT,
    /* Only monitor mode uses the next three. */
    CLAWFLEET_INPUT_BOARD_INHIBIT,
    CLAWFLEET_INPUT_GAME,
    CLAWFLEET_INPUT_PRIZE_METER,
};

/* Motors take -1 to 1, negative toward home; the coil a duty of 0 to 1; the others 0 or 1. In the safe state,
 * COIN_INHIBIT is 1 and all others are 0. */
enum {
    CLAWFLEET_OUTPUT_MOTOR_X,
    CLAWFLEET_OUTPUT_MOTOR_Y,
    CLAWFLEET_OUTPUT_MOTOR_Z,
    CLAWFLEET_OUTPUT_COIL,
    CLAWFLEET_OUTPUT_COIN_INHIBIT,
    CLAWFLEET_OUTPUT_POWER_GATE,
    CLAWFLEET_OUTPUT_METER_COIN,
    CLAWFLEET_OUTPUT_METER_PRIZE,
    CLAWFLEET_OUTPUT_LAMP,
    CLAWFLEET_OUTPUT_CREDIT_OUT, /* only in monitor mode */
};

enum { CLAWFLEET_DISPLAY_PLAYER, CLAWFLEET_DISPLAY_SERVICE };

/* Which signals a cabinet has: bit n stands for the signal numbered n. */
typedef struct {
    uint64_t inputs;
    uint64_t outputs;
    uint64_t displays;
} clawfleet_wiring;

typedef struct {
    const char *config_json; /* the config file's [hardware] table, without its `plugin` key */
    const char *base_dir;    /* where relative paths in it start */
} clawfleet_setup;

typedef struct {
    uint64_t at; /* when it happened, which may be well before it is read */
    uint32_t input;
    uint8_t active;     /* after the wire's polarity has been applied */
    uint8_t after_loss; /* earlier edges on this input were lost */
} clawfleet_edge;

typedef void (*clawfleet_emit)(void *sink, const clawfleet_edge *edge);

typedef struct {
    clawfleet_header header;
    /* Validates the config, touching no output. It must also work while a daemon has the hardware open. */
    clawfleet_code (*check)(const clawfleet_setup *setup, clawfleet_wiring *wiring, char *error);
    /* Takes the hardware and sets the safe state. `*self` is passed to the functions below. */
    clawfleet_code (*open)(const clawfleet_setup *setup, uint64_t now, void **self, char *error);
    /* Sets as much of the safe state as it can, and leaves it set after this process ends. */
    clawfleet_code (*safe_off)(const clawfleet_setup *setup, char *error);
    void (*close)(void *self);
    /* Called once, after open. Gives the active inputs, and a descriptor that is readable when `read` has work. */
    clawfleet_code (*describe)(void *self, clawfleet_wiring *wiring, uint64_t *levels, int32_t *fd, char *error);
    /* When `read` must be called even though the descriptor is quiet, or UINT64_MAX. */
    uint64_t (*deadline)(void *self);
    /* Emits every edge that has happened, in order of time. */
    clawfleet_code (*read)(void *self, uint64_t now, clawfleet_emit emit, void *sink, char *error);
    clawfleet_code (*set)(void *self, uint32_t output, float value, uint64_t now, char *error);
    /* Shows ASCII text, in which a '.' lights the point of the digit before it. */
    clawfleet_code (*show)(void *self, uint32_t display, const char *text, char *error);
    /* For simulated hardware: takes one scenario step. Real hardware fails it. */
    clawfleet_code (*step)(void *self, const char *line, uint64_t now, char *error);
    /* The required slots end here. Optional slots are added below this line. */
} clawfleet_hardware;

#endif

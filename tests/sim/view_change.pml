/* One view change, and the rules for going on.
 *
 * Node 0 leads the first view; the youngest may take over with a higher ballot. Any node may die at any
 * moment. A leader visits members one at a time and need never reach one, which stands for every kind
 * of loss and partition. Clocks are left to the simulator: a lease lasts as long as it could, until a leader
 * has waited it out.
 *
 * Each of -DLATE_EVIDENCE, -DHEED_THE_DEAD and -DANY_HALF weakens a rule, and must make an assertion fail. */
#ifndef N
#define N 3
#endif

#define ALL ((1 << N) - 1)
#define BIT(node) (1 << (node))
#define HAS(set, node) (((set) >> (node)) & 1)
#define SIZE(set) (HAS(set, 0) + HAS(set, 1) + HAS(set, 2) + HAS(set, 3))
#ifdef ANY_HALF
#define MAJORITY(set) (2 * SIZE(set) >= N)
#else
#define MAJORITY(set) (2 * SIZE(set) > N || (2 * SIZE(set) == N && HAS(set, 0)))
#endif

/* Sets of nodes are masks, and so is a view. */
byte alive = ALL, leased = ALL;
byte outbid;         /* those that have promised the second ballot */
byte accepted[N];    /* the proposal that each accepted last, or 0 */
byte known_dead[N];  /* by timely evidence */
byte installed[N];   /* the next view, or 0 */
byte first_chosen;

inline install(node, view) {
    installed[node] = view;
    accepted[node] = 0;
    known_dead[node] = 0;
    for (k : 0 .. N - 1) {
        assert(!HAS(alive, k) || !installed[k] || installed[k] == view) /* one view for the number */
    }
    k = 0
}

inline die(node) {
    alive = alive & ~BIT(node);
    leased = leased & ~BIT(node);
    outbid = outbid & ~BIT(node);
    accepted[node] = 0;
    known_dead[node] = 0
}

inline choose(node, view) {
    assert(!(leased & alive & ~view));            /* no one is evicted with a lease */
    assert(!first_chosen || (first_chosen & view)); /* an evicted side never goes on by itself */
    first_chosen = (first_chosen -> first_chosen : view);
    install(node, view)
}

proctype world() {
    byte node, other, k;
end:
    do
    :: atomic {
        select(node : 0 .. N - 1);
        if
        :: HAS(alive, node) -> die(node)
        :: HAS(alive, node) && !installed[node] ->
            /* News of the next view, perhaps the last words of a node that has since died. */
            select(other : 0 .. N - 1);
            if
#ifdef HEED_THE_DEAD
            :: installed[other] ->
#else
            :: installed[other] && !HAS(known_dead[node], other) ->
#endif
                if
                :: HAS(installed[other], node) -> install(node, installed[other])
                :: else -> die(node)
                fi
            :: else
            fi
        :: true
        fi;
        node = 0; other = 0
    }
    od
}

#define ACTIVE (HAS(alive, self) && !installed[self] && (second || !HAS(outbid, self)))
#define FOLLOWS(node) (HAS(alive, node) && !installed[node] && (second || !HAS(outbid, node)) && !HAS(known_dead[node], self))
#define QUORUM (HAS(answered, self) && (MAJORITY(answered) || (informed | known_dead[self]) == ALL))

proctype leader(byte self; bool second) {
    byte node, k, answered, informed, proposal;
    bool prepared = !second, accepting;
end:
    do
    :: atomic { ACTIVE ->
        select(node : 0 .. N - 1);
        if
#ifdef LATE_EVIDENCE
        :: !HAS(alive, node) && !HAS(known_dead[self], node) ->
#else
        :: !HAS(alive, node) && !HAS(known_dead[self], node) && HAS(leased, self) ->
#endif
            known_dead[self] = known_dead[self] | BIT(node);
            informed = 0
        :: FOLLOWS(node) && (!prepared || accepting) ->
            /* A wave reaches it, and its echo comes back. */
            known_dead[node] = known_dead[node] | known_dead[self];
            outbid = outbid | (second -> BIT(node) : 0);
            if
            :: accepting -> accepted[node] = proposal
            :: else -> proposal = (accepted[node] -> accepted[node] : proposal)
            fi;
            answered = answered | BIT(node);
            informed = informed | BIT(node)
        :: FOLLOWS(node) && prepared && !proposal && MAJORITY(alive & (second -> outbid : ~outbid)) ->
            leased = leased | BIT(node)
        :: true
        fi;
        node = 0
    }
    :: atomic { ACTIVE && !prepared && QUORUM -> prepared = true; answered = 0; informed = 0 }
    :: atomic { ACTIVE && prepared && !accepting ->
        if
        :: !proposal ->
            select(node : 1 .. ALL - 1);
            /* Evicting the silent takes a lease of one's own; evicting the known dead does not. */
            if
            :: HAS(node, self) && !(node & known_dead[self]) && (HAS(leased, self) || (node | known_dead[self]) == ALL) ->
                proposal = node; accepting = true; leased = leased & proposal
            :: else
            fi;
            node = 0
        :: else -> accepting = true; leased = leased & proposal
        fi
    }
    :: atomic { ACTIVE && accepting && QUORUM -> choose(self, proposal) }
    :: atomic { !ACTIVE -> answered = 0; informed = 0; proposal = 0; prepared = false; accepting = false; break }
    od
}

init {
    atomic { run world(); run leader(0, false); run leader(N - 1, true) }
}

package dev.slotrun.base;

import static java.time.Duration.ZERO;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.slotrun.base.Budget.Exhausted;
import dev.slotrun.base.Budget.Hold;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;

class BudgetTest {
    private static final long MIB = 1 << 20;

    /** 70 MiB for large holds, and 10 for small ones. */
    private final Budget budget = new Budget(80 * MIB);

    @Test
    void oneUserLeavesRoomForOthers() {
        assertThat(fill("ann", 5 * MIB)).hasSize(7);
        assertThat(fill("bob", 5 * MIB)).hasSize(3);
        assertThat(fill("cy", 5 * MIB)).hasSize(2);
    }

    @Test
    void smallHoldsPassWhenLargeOnesHaveTakenAll() {
        budget.reserve("ann", budget.largest(), ZERO);

        assertThat(fill("ann", 1024)).hasSize(5 * 1024);
        assertThat(fill("bob", 1024)).isNotEmpty();
        assertThat(fill("bob", MIB)).isEmpty();
    }

    @Test
    void whatCanNeverFitIsRefusedWithoutWaiting() {
        assertThatThrownBy(() -> budget.reserve("ann", 71 * MIB, Duration.ofDays(1)))
                .isInstanceOfSatisfying(
                        Exhausted.class,
                        refusal -> assertThat(refusal.isTemporary()).isFalse())
                .hasMessageContaining("71 MiB", "-Xmx");
    }

    @Test
    void freedRoomGoesToWhoeverHoldsLeast() throws Exception {
        budget.reserve("ann", MIB, ZERO);
        Hold blocker = budget.reserve("cy", 69 * MIB, ZERO);
        FutureTask<Hold> anns = waitFor("ann", 20 * MIB);
        FutureTask<Hold> bobs = waitFor("bob", 60 * MIB);

        blocker.close();
        Hold first = bobs.get();
        assertThat(budget.used()).isEqualTo(61 * MIB);
        first.close();

        anns.get();
        assertThat(budget.used()).isEqualTo(21 * MIB);
    }

    @Test
    void roomIsSavedUpForALargeWishAndOnlyLittleOnesPassIt() throws Exception {
        Hold anns = budget.reserve("ann", 20 * MIB, ZERO);
        FutureTask<Hold> bobs = waitFor("bob", 60 * MIB);

        assertThat(fill("cy", 20 * MIB)).isEmpty();
        budget.reserve("dee", MIB, ZERO);
        anns.resize(30 * MIB, ZERO);
        anns.close();

        bobs.get();
        assertThat(budget.used()).isEqualTo(61 * MIB);
    }

    @Test
    void whoeverGaveUpInLineKeepsTheirPlaceUntilTheyHaveBeenFirst() throws Exception {
        Hold anns = budget.reserve("ann", 60 * MIB, ZERO);
        FutureTask<Hold> bobs = waitFor("bob", 60 * MIB);
        assertThat(fill("cy", 60 * MIB)).isEmpty();
        assertThat(fill("dee", 61 * MIB)).isEmpty();
        FutureTask<Hold> eves = waitFor("eve", 62 * MIB);
        anns.close();

        assertThat(fill("cy", 60 * MIB)).isEmpty();
        FutureTask<Hold> cys = waitFor("cy", 60 * MIB);
        FutureTask<Hold> dees = waitFor("dee", 61 * MIB);
        bobs.get().close();
        assertThat(budget.used()).isEqualTo(61 * MIB);
        dees.get().close();
        assertThat(budget.used()).isEqualTo(62 * MIB);
        eves.get().close();
        cys.get().close();
    }

    @Test
    void aJobThatKeepsASharedHoldDoesNotWaitBehindWhoeverNeedsThatRoom() throws Exception {
        Hold shared = budget.reserve("ann", 20 * MIB, ZERO);
        FutureTask<Hold> bobs = waitFor("bob", 60 * MIB);

        try (var tab = new Tab(budget, () -> "ann")) {
            tab.cover(() -> {
                Tab.atEnd(shared::close);
                Tab.addToFinish(5 * MIB);
                return assertThat(budget.used()).isEqualTo(25 * MIB);
            });
        }
        bobs.get();
    }

    @Test
    void aFloodGivesWayToALargeHoldThatWaits() throws Exception {
        Hold flooding = budget.reserve("ann", 20 * MIB, ZERO);
        FutureTask<Hold> bobs = waitFor("bob", 60 * MIB);

        assertThat(fill("ann", MIB)).isEmpty();
        flooding.close();

        bobs.get();
        assertThat(budget.used()).isEqualTo(60 * MIB);
    }

    @Test
    void jobsThatHoldSomeAndNeedMoreAllFinishOneAtATime() throws Exception {
        CyclicBarrier allHoldSome = new CyclicBarrier(6);
        List<Callable<Long>> jobs = new ArrayList<>();
        for (String user : List.of("a", "b", "c", "d", "e", "f")) {
            jobs.add(() -> {
                try (Tab tab = new Tab(budget, () -> user)) {
                    return tab.cover(() -> {
                        Tab.add(11 * MIB);
                        allHoldSome.await();
                        Tab.addToFinish(50 * MIB);
                        return budget.used();
                    });
                }
            });
        }

        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            for (Future<Long> used : threads.invokeAll(jobs, 30, TimeUnit.SECONDS)) {
                assertThat(used.get()).isBetween(61 * MIB, (66 + 50) * MIB);
            }
        }
        assertThat(budget.used()).isZero();
    }

    @Test
    void anyOrderOfChangesStaysWithinTheBudgetAndGivesAllBack() {
        Random random = new Random(1);
        List<Hold> holds = new ArrayList<>();
        long[] sizes = new long[40];
        for (int i = 0; i < sizes.length; i++) {
            holds.add(budget.reserve("user" + i % 5, 0, ZERO));
        }
        for (int step = 0; step < 20_000; step++) {
            int which = random.nextInt(sizes.length);
            long wanted = random.nextLong(1L << random.nextInt(27));
            try {
                holds.get(which).resize(wanted, ZERO);
                sizes[which] = wanted;
            } catch (Exhausted _) {
                assertThat(wanted).isGreaterThan(sizes[which]);
            }
            assertThat(budget.used()).isEqualTo(Arrays.stream(sizes).sum()).isLessThanOrEqualTo(80 * MIB);
        }
        holds.forEach(Hold::close);
        holds.forEach(Hold::close);

        assertThat(budget.used()).isZero();
    }

    private List<Hold> fill(String user, long bytes) {
        List<Hold> holds = new ArrayList<>();
        try {
            while (true) {
                holds.add(budget.reserve(user, bytes, ZERO));
            }
        } catch (Exhausted full) {
            assertThat(full.isTemporary()).isTrue();
            return holds;
        }
    }

    private FutureTask<Hold> waitFor(String user, long bytes) {
        FutureTask<Hold> hold = new FutureTask<>(() -> budget.reserve(user, bytes, Duration.ofSeconds(30)));
        Thread thread = Thread.ofPlatform().daemon().start(hold);
        await().until(() -> thread.getState() == Thread.State.TIMED_WAITING);
        return hold;
    }
}

// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Usage: Known MILLISECONDS SCENE... Runs each scene in a thread of its own, for that much CPU time.
 * On its first round a scene prints every stack that it will have, as the JVM itself sees it.
 */

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongUnaryOperator;
import java.util.zip.Deflater;

public class Known {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static final byte[] TEXT = new byte[8192];
    static final byte[] COPY = new byte[8192];
    static final LongUnaryOperator[] SHAPES = {new Square(), new Cube(), new Half()};
    static final List<Object> KEPT = new ArrayList<>();
    static boolean isTracing;
    static long sceneNs;
    static volatile long sink;

    static void trace() {
        StringBuilder line = new StringBuilder();
        for (StackTraceElement frame : new Throwable().getStackTrace()) {
            line.insert(0, " " + frame.getClassName() + "." + frame.getMethodName() + ":" + frame.getLineNumber());
        }
        System.out.println("stack" + line);
    }

    static long spentNs() {
        if (isTracing) trace();
        return THREADS.getCurrentThreadCpuTime();
    }

    static void repeat(LongUnaryOperator round, long ns) {
        isTracing = true;
        for (long end = 0, now; (now = spentNs()) < end || end == 0; isTracing = false) {
            sink = round.applyAsLong(sink | 1);
            end = end == 0 ? now + ns : end;
        }
    }

    public static long burn(long x) {
        if (isTracing) trace();
        for (long i = 0; i < 20000; i++) x = x * 31 + (x >>> 7);
        return x;
    }

    static long outer(long x) { return middle(x) + 1; }

    static long middle(long x) { return burn(x) + 2; }

    static long inlined(long x) {
        for (int i = isTracing ? 1 : 20; i > 0; i--) x = outer(x);
        return x;
    }

    // These are so short that most of their time goes on dispatch, prologues and epilogues.
    static class Square implements LongUnaryOperator {
        public long applyAsLong(long x) { if (isTracing) trace(); return x * x + 1; }
    }

    static class Cube implements LongUnaryOperator {
        public long applyAsLong(long x) { if (isTracing) trace(); return x * x * x + 1; }
    }

    static class Half implements LongUnaryOperator {
        public long applyAsLong(long x) { if (isTracing) trace(); return x / 2; }
    }

    static long calls(long x) {
        for (int i = isTracing ? 3 : 30000; i > 0; i--) x = SHAPES[i % 3].applyAsLong(x);
        return x;
    }

    static long intrinsics(long x) {
        if (isTracing) trace();
        for (int i = 0; i < 1000; i++) {
            System.arraycopy(TEXT, i & 7, COPY, 0, 4000 + i);
            x += System.nanoTime() + (long) Math.pow(i, 1.5);
        }
        return x;
    }

    static long jni(long x) {
        if (isTracing) trace();
        Deflater deflater = new Deflater();
        deflater.setInput(TEXT);
        deflater.finish();
        x += deflater.deflate(COPY);
        deflater.end();
        return x;
    }

    static long lambdas(long x) {
        LongUnaryOperator inner = y -> burn(y + x);
        LongUnaryOperator outer = y -> inner.applyAsLong(y) + x;
        return outer.applyAsLong(x);
    }

    static long descend(int depth, long x) {
        if (depth == 0) return inlined(x);
        if (depth % 2 == 0) return descend(depth - 1, x) + 1;
        return descend(depth - 1, x) + 2;
    }

    static long recursion(long x) { return descend(120, x); }

    // Compiled code counts on this class having no subclass, until one is loaded beneath its frame.
    static class Alone {
        long step(long x) { if (isTracing) trace(); return x + 1; }
    }

    static class Joined extends Alone {
        long step(long x) { return x + 2; }
    }

    static long assuming(Alone alone, LongUnaryOperator callee, long x) {
        return alone.step(callee.applyAsLong(x));
    }

    static long join(long x) {
        KEPT.add(Loader.make("Known$Joined"));
        repeat(Known::burn, sceneNs);
        return x;
    }

    static void deoptimised() {
        Alone alone = new Alone();
        repeat(x -> {
            for (int i = isTracing ? 3 : 30000; i > 0; i--) x = assuming(alone, SHAPES[i % 3], x);
            return x;
        }, sceneNs / 2);
        assuming(alone, Known::join, 1);
    }

    static class Loader extends ClassLoader {
        static Object make(String name) {
            try {
                return Class.forName(name).getDeclaredConstructor().newInstance();
            } catch (ReflectiveOperationException error) {
                throw new IllegalStateException(error);
            }
        }

        // The copies differ only in their names, and so fit the holes that others have left.
        static LongUnaryOperator copy(int number) {
            try {
                String name = String.format("Copy%05d", number);
                byte[] bytes = Files.readAllBytes(Paths.get(System.getProperty("java.class.path"), "Known$Copy00000.class"));
                bytes = new String(bytes, StandardCharsets.ISO_8859_1).replace("Copy00000", name).getBytes(StandardCharsets.ISO_8859_1);
                return (LongUnaryOperator) new Loader().defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
            } catch (Exception error) {
                throw new IllegalStateException(error);
            }
        }
    }

    public static class Copy00000 implements LongUnaryOperator {
        public long applyAsLong(long x) { return burn(x) + 1; }
    }

    // The lines of these calls spell the copy's number, so that a stale name cannot pass.
    static void spell(int bits, LongUnaryOperator copy, long ns) {
        if (bits == 0) repeat(copy, ns);
        else if (bits % 2 == 0) spell(bits / 2, copy, ns);
        else spell(bits / 2, copy, ns);
    }

    static void generate(int count, boolean unloads) {
        for (int number = 1; number <= count; number++) {
            spell(number, Loader.copy(number), sceneNs / count);
            if (unloads) System.gc();
        }
    }

    static void crowd() {
        for (int number = 1; number <= 10000; number++) KEPT.add(Loader.copy(number));
        for (long end = spentNs() + sceneNs; spentNs() < end;) {
            for (Object copy : KEPT) sink = ((LongUnaryOperator) copy).applyAsLong(sink);
        }
    }

    static long nap(long ms) {
        if (isTracing) trace();
        long start = System.nanoTime();
        try {
            Thread.sleep(ms);
        } catch (InterruptedException error) {
            throw new IllegalStateException(error);
        }
        return System.nanoTime() - start;
    }

    // Both block with the same pc and sp.
    static long briefly() { return nap(5); }

    static long longer() { return nap(15); }

    static void naps() {
        long briefNs = 0, longNs = 0;
        isTracing = true;
        for (long ns = 0; ns < sceneNs; ns += 20000000, isTracing = false) {
            briefNs += briefly();
            longNs += longer();
        }
        System.out.println("napped " + briefNs + " " + longNs);
    }

    static void await() {
        try {
            System.out.println("waiting");
            System.in.read();
        } catch (java.io.IOException error) {
            throw new IllegalStateException(error);
        }
    }

    // The child naps afterwards, so that all its code can still be read.
    static void forked() {
        try {
            String java = System.getProperty("java.home") + "/bin/java", classes = System.getProperty("java.class.path");
            new ProcessBuilder(java, "-cp", classes, "Known", Long.toString(sceneNs / 1000000), "lambdas", "naps").inheritIO().start().waitFor();
        } catch (java.io.IOException | InterruptedException error) {
            throw new IllegalStateException(error);
        }
    }

    static void play(String scene) {
        switch (scene) {
            case "inlined": repeat(Known::inlined, sceneNs); break;
            case "calls": repeat(Known::calls, sceneNs); break;
            case "intrinsics": repeat(Known::intrinsics, sceneNs); break;
            case "jni": repeat(Known::jni, sceneNs); break;
            case "lambdas": repeat(Known::lambdas, sceneNs); break;
            case "recursion": repeat(Known::recursion, sceneNs); break;
            case "deoptimised": deoptimised(); break;
            case "generated": generate(20, false); break;
            case "unloaded": generate((int) (sceneNs / 25000000), true); break;
            case "replaced": generate((int) (sceneNs / 4000000), false); break;
            case "crowd": crowd(); break;
            case "naps": naps(); break;
            case "forked": forked(); break;
            case "await": await(); break;
            default: throw new IllegalArgumentException(scene);
        }
    }

    public static void main(String[] words) throws InterruptedException {
        sceneNs = Long.parseLong(words[0]) * 1000000;
        for (int i = 0; i < TEXT.length; i++) TEXT[i] = (byte) (i * i % 251);
        for (int i = 1; i < words.length; i++) {
            String scene = words[i];
            Thread thread = new Thread(() -> play(scene), "known-stacks-\u00e9\u20ac-" + scene);
            thread.start();
            thread.join();
        }
    }
}

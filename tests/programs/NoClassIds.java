// SPDX-License-Identifier: GPL-2.0-or-later
import java.lang.reflect.Field;
import java.lang.reflect.Method;

/**
 * Wipes the ids of three early classes, as if the JVM had been built without the flight recorder,
 * and then runs Known. It needs -XX:-UseCompressedClassPointers.
 */
public class NoClassIds {
    public static void main(String[] words) throws Exception {
        Class<?> type = Class.forName("sun.misc.Unsafe");
        Field only = type.getDeclaredField("theUnsafe");
        only.setAccessible(true);
        Object unsafe = only.get(null);
        Method get = type.getMethod("getLong", Object.class, long.class);
        Method put = type.getMethod("putLong", Object.class, long.class, long.class);
        Object[] objects = {new Object(), "", Thread.currentThread()};
        for (long offset = 128; offset < 256; offset += 8) {
            long[] places = new long[objects.length];
            long last = 0;
            for (int i = 0; i < objects.length && last >= 0; i++) {
                places[i] = (Long) get.invoke(unsafe, objects[i], 8L) + offset;
                long id = (Long) get.invoke(unsafe, null, places[i]) >>> 16;
                last = id > last && id < 4096 ? id : -1;
            }
            if (last < 0) continue;
            for (long place : places) put.invoke(unsafe, null, place, 0L);
            Class<?> known = ClassLoader.getSystemClassLoader().loadClass("Known");
            known.getMethod("main", String[].class).invoke(null, (Object) words);
            return;
        }
        System.exit(1);
    }
}

// SPDX-License-Identifier: GPL-2.0-or-later
/* An addon for Node that starts a JVM, and has it play a scene of Known.java. Link it with libjvm. */
#include <jni.h>
#include <pthread.h>
#include <stdlib.h>

static void *run_known(void *unused)
{
	JavaVMOption options[] = { { .optionString = getenv("CLASS_PATH_OPTION") },
				   { .optionString = "-XX:TieredStopAtLevel=1" },
				   { .optionString = "-XX:+UseSerialGC" } };
	JavaVMInitArgs setup = { .version = JNI_VERSION_1_8, .nOptions = 3, .options = options };
	JavaVM *jvm;
	JNIEnv *env;

	if (JNI_CreateJavaVM(&jvm, (void **)&env, &setup) != JNI_OK)
		abort();

	jclass known = (*env)->FindClass(env, "Known");
	jobjectArray words = (*env)->NewObjectArray(env, 2,
						    (*env)->FindClass(env, "java/lang/String"),
						    (*env)->NewStringUTF(env, "500"));

	(*env)->SetObjectArrayElement(env, words, 1, (*env)->NewStringUTF(env, "calls"));
	(*env)->CallStaticVoidMethod(
		env, known, (*env)->GetStaticMethodID(env, known, "main", "([Ljava/lang/String;)V"),
		words);
	return unused;
}

/* Node calls this as it loads an addon. */
void *napi_register_module_v1(void *env, void *exports)
{
	pthread_t thread;

	(void)env;
	pthread_create(&thread, NULL, run_known, NULL);
	pthread_join(thread, NULL);
	return exports;
}

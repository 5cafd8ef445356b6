OPENQASM 3.0;
include "stdgates.inc";
bit[10] c;
qubit[10] q;
h q[0];
h q[1];
h q[2];
h q[3];
h q[4];
h q[5];
h q[6];
h q[7];
h q[8];
cx q[1], q[2];
h q[3];
z q[2];
h q[2];
cx q[3], q[4];
h q[8];
cx q[4], q[5];
c[0] = measure q[8];
reset q[4];
reset q[9];
h q[9];
cx q[9], q[4];
cx q[2], q[9];
h q[2];
c[1] = measure q[2];
c[2] = measure q[9];
if (c[2]) {
  x q[4];
}
if (c[1]) {
  z q[4];
}
c[3] = measure q[6];
c[4] = measure q[0];
c[5] = measure q[1];
c[6] = measure q[3];
c[7] = measure q[4];
c[8] = measure q[5];
c[9] = measure q[7];

OPENQASM 3.0;
include "stdgates.inc";
bit[3] c;
qubit[9] q;
h q[0];
h q[1];
h q[2];
h q[3];
h q[4];
h q[5];
h q[6];
h q[7];
h q[8];
c[0] = measure q[4];
if (!c[0]) {
  cx q[0], q[4];
}
c[1] = measure q[0];
c[2] = measure q[4];

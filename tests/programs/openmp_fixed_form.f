C     gfortran gives no line to the DO of a parallel loop, so its one
C     statement must be told from an array statement by the source.
C     flags: -fopenmp -std=legacy
      PROGRAM FIXED
      INTEGER I, A(8), B(3, 8)
C$OMP PARALLEL DO NUM_THREADS(2)
      DO I = 1, 8
COMMENTS NEED NO BLANK
         A(I) = I                       ! count: 8
*-----------
      END DO
C$OMP PARALLEL DO NUM_THREADS(2)
      DO 10 I = 1, 8
   10 A(I) = A(I) + 1                   ! count: 8
C$OMP PARALLEL DO NUM_THREADS(2)
      DO 20, I = 1, 8
   20 B(:, I) = A(I)                    ! count: 8
      IF (SUM(B) .NE. 3 * 44) STOP 1    ! count: 1
      END
